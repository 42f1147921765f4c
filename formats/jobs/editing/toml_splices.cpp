#include <fmt/format.h>

#include <algorithm>

#include "core/words.hpp"
#include "formats/jobs/editing/splices.hpp"
#include "formats/json.hpp"
#include "formats/quantity.hpp"

namespace stepsim::formats::jobs {
namespace {

/// Finds keys in the text itself, since the parser gives only their lines.
class TomlText {
 public:
  explicit TomlText(const Sheet& sheet) : sheet_(sheet) {
    for (const shell::Letter& letter : sheet.config) {
      text_ += letter.character;
      if (letter.character == '\n') line_starts_.push_back(text_.size());
    }
  }

  [[nodiscard]] Splice change(const std::string& path, const std::string& value) const {
    const std::string key = path.substr(path.rfind('.') + 1);
    const bool is_text =
        key == "selective_ac_option" ||  // Also where it is a number.
        (!parse_number(value) && !is_one_of(value, {"true", "false"}) && !value.starts_with('['));
    const std::string literal = is_text ? std::string(trimmed(json_text(value))) : value;
    const auto line = sheet_.lines.find(path);
    if (line == sheet_.lines.end()) return value.empty() ? Splice{} : add(path, key, literal);

    const std::size_t start = start_of(line->second);
    const std::size_t name = text_.find(key, start);
    const std::size_t equals = text_.find('=', std::min(name, text_.size()));
    if (equals >= end_of_line(start)) return {};
    const std::size_t begin = std::min(text_.find_first_not_of(" \t", equals + 1), text_.size());
    const std::size_t end = end_of_value(begin);
    if (value.empty()) return {between(start, std::min(end_of_line(end) + 1, text_.size()))};
    const shell::Span written =
        shell::span_of(shell::View(sheet_.config).subspan(begin, end - begin));
    return {written ? written : between(begin, end), literal};
  }

 private:
  [[nodiscard]] std::size_t end_of_line(std::size_t at) const {
    return std::min(text_.find('\n', at), text_.size());
  }

  [[nodiscard]] std::size_t start_of(int line) const {
    return line_starts_[std::clamp<std::size_t>(line, 1, line_starts_.size()) - 1];
  }

  [[nodiscard]] std::size_t end_of_value(std::size_t at) const {
    for (int depth = 0; at < text_.size(); ++at) {
      const char letter = text_[at];
      if (depth == 0 && holds(" \t\n#,}", std::string_view(&letter, 1))) break;
      if (letter == '#') at = end_of_line(at);
      if (letter == '"' || letter == '\'') at = std::min(text_.find(letter, at + 1), text_.size());
      depth += (letter == '[') - (letter == ']');
    }
    return std::min(at, text_.size());
  }

  [[nodiscard]] shell::Span between(std::size_t begin, std::size_t end) const {
    const auto address = [&](std::size_t index) {
      const shell::Text& letters = sheet_.config;
      return index < letters.size() ? letters[index].at : letters.back().at + letters.back().length;
    };
    return {address(begin), address(end)};
  }

  /// After the last key of its table, or in a new table at the end.
  [[nodiscard]] Splice add(const std::string& path, const std::string& key,
                           const std::string& literal) const {
    const std::string table = path.substr(0, path.size() - key.size());
    const std::string header = fmt::format("[{}]", table.substr(0, table.size() - 1));
    int last = 0;
    for (const auto& [name, line] : sheet_.lines) {
      if (!name.starts_with(table) && name + '.' != table) continue;
      const bool is_header =
          trimmed(std::string_view(text_).substr(start_of(line))).starts_with('[');
      const bool is_own = name.starts_with(table) && name.find('.', table.size()) == name.npos;
      if (is_header
              ? name + '.' == table && text_.compare(start_of(line), header.size(), header) == 0
              : is_own)
        last = std::max(last, line);
    }
    if (last == 0) {
      const std::size_t end = text_.find_last_not_of(" \t\n") + 1;
      return {between(end, end), fmt::format("\n\n{}\n{} = {}", header, key, literal)};
    }
    std::size_t end = end_of_line(start_of(last));
    if (const std::size_t equals = text_.find('=', start_of(last)); equals < end)
      end = end_of_line(end_of_value(std::min(text_.find_first_not_of(" \t", equals + 1), end)));
    return {between(end, end), fmt::format("\n{} = {}", key, literal)};
  }

  const Sheet& sheet_;
  std::string text_;
  std::vector<std::size_t> line_starts_{0};
};

}  // namespace

Splice toml_splice(const Sheet& sheet, const std::string& path, const std::string& value) {
  return TomlText(sheet).change(path, value);
}

}  // namespace stepsim::formats::jobs
