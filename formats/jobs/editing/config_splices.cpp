#include <fmt/format.h>

#include <algorithm>

#include "core/words.hpp"
#include "formats/jobs/editing/splices.hpp"
#include "formats/json.hpp"
#include "formats/quantity.hpp"

namespace stepsim::formats::jobs {
namespace {

constexpr std::size_t nowhere = std::string::npos;

/// A key and its value, as indices into the config's text.
struct Member {
  std::size_t key = 0;
  std::size_t after_colon = 0;
  std::size_t value = 0;
  std::size_t end = 0;
  bool is_block = false;  ///< YAML whose value, if any, is on the lines below.
};

/// Finds members in the text itself, since the parsers give only their lines.
class Config {
 public:
  explicit Config(const Sheet& sheet) : sheet_(sheet) {
    for (const shell::Letter& letter : sheet.config) text_ += letter.character;
    plain_ = lower_case(text_);
    std::ranges::replace(plain_, '-', '_');
    is_json_ = starts_as_json(text_);
  }

  [[nodiscard]] Splice change(const std::string& path, const std::string& value) const {
    const auto member = locate(path);
    if (!member) return value.empty() || sheet_.lines.contains(path) ? Splice{} : add(path, value);
    if (value.empty()) return remove(*member);
    const std::string_view old =
        std::string_view(text_).substr(member->value, member->end - member->value);
    const std::string fresh = in_case_of(old, literal(value));
    if (member->is_block) return {between(member->after_colon, member->end), ' ' + fresh};
    const bool is_quoted = old.size() > 2 && (old.front() == '"' || old.front() == '\'');
    if (is_quoted && is_text(value)) return {value_span(member->value + 1, member->end - 1), value};
    return {value_span(member->value, member->end), fresh};
  }

 private:
  static bool is_text(const std::string& value) {
    return !parse_number(value) && !is_one_of(value, {"true", "false", "null"}) &&
           !value.starts_with('[');
  }

  [[nodiscard]] std::string literal(const std::string& value) const {
    if (!value.starts_with('[')) return is_json_ && is_text(value) ? json_text(value) : value;
    std::vector<std::string> items = split(value, "[,]");
    for (std::string& item : items) item = literal(item);
    return fmt::format("[{}]", joined(items, ", "));
  }

  [[nodiscard]] std::size_t line_start(std::size_t at) const {
    return at == 0 ? 0 : text_.rfind('\n', at - 1) + 1;
  }
  [[nodiscard]] std::size_t line_end(std::size_t at) const {
    return std::min(text_.find('\n', at), text_.size());
  }
  [[nodiscard]] std::size_t after(std::string_view letters, std::size_t at) const {
    return std::min(text_.find_first_not_of(letters, at), text_.size());
  }
  [[nodiscard]] std::string indent_of(std::size_t at) const {
    return text_.substr(line_start(at), after(" \t", line_start(at)) - line_start(at));
  }

  [[nodiscard]] shell::Span between(std::size_t begin, std::size_t end) const {
    const auto address = [&](std::size_t index) {
      const shell::Text& letters = sheet_.config;
      return index < letters.size() ? letters[index].at : letters.back().at + letters.back().length;
    };
    return address(begin) <= address(end) ? shell::Span{address(begin), address(end)}
                                          : shell::Span{};
  }

  /// In a config that a script writes, this may be the assignment of a variable.
  [[nodiscard]] shell::Span value_span(std::size_t begin, std::size_t end) const {
    const shell::Span span = shell::span_of(shell::View(sheet_.config).subspan(begin, end - begin));
    return span ? span : between(begin, end);
  }

  [[nodiscard]] std::optional<Member> locate(const std::string& path) const {
    std::optional<Member> member;
    std::string reached;
    for (const std::string& part : split(path, ".")) {
      reached = dotted(reached, part);
      const auto line = sheet_.lines.find(reached);
      if (line == sheet_.lines.end()) return std::nullopt;
      std::size_t from = 0;
      for (int count = 1; count < line->second; ++count)
        from = std::min(line_end(from) + 1, text_.size());
      member = member_named(part, std::max(from, member ? member->value : 0), line_end(from));
      if (!member) return std::nullopt;
    }
    return member;
  }

  [[nodiscard]] std::optional<Member> member_named(const std::string& name, std::size_t from,
                                                   std::size_t limit) const {
    for (std::size_t at = plain_.find(name, from); at < limit; at = plain_.find(name, at + 1)) {
      const std::size_t colon = after("\"' \t", at + name.size());
      if (text_[colon] != ':' || (at > 0 && !holds(" \t\n\"'{,", text_.substr(at - 1, 1))))
        continue;
      const bool is_quoted = at > 0 && (text_[at - 1] == '"' || text_[at - 1] == '\'');
      Member member{at - (is_quoted ? 1 : 0), colon + 1,
                    after(is_json_ ? " \t\n" : " \t", colon + 1)};
      find_end(member);
      return member;
    }
    return std::nullopt;
  }

  void find_end(Member& member) const {
    const char first = text_[member.value];
    std::size_t& end = member.end;
    if (first == '"' || first == '\'') {
      end = std::min(text_.find(first, member.value + 1), text_.size() - 1) + 1;
    } else if (first == '[' || first == '{') {
      int depth = 0;
      for (end = member.value; end < text_.size() && (depth > 0 || end == member.value); ++end) {
        if (text_[end] == '[' || text_[end] == '{') ++depth;
        if (text_[end] == ']' || text_[end] == '}') --depth;
      }
    } else if (first == '\n' || first == '#' || first == '\0') {
      member.is_block = true;
      end = member.after_colon;
      const std::size_t own = indent_of(member.key).size();
      for (std::size_t at = line_end(end) + 1; at < text_.size(); at = line_end(at) + 1) {
        const std::size_t start = after(" \t", at);
        if (text_[start] == '\n' || text_[start] == '#') continue;
        if (start - at < own || (start - at == own && text_[start] != '-')) break;
        end = line_end(at);
      }
    } else {
      const bool is_flow = is_json_ || text_.find('{', line_start(member.key)) < member.key;
      end = std::min({line_end(member.value), text_.find(" #", member.value),
                      text_.find(" //", member.value),
                      is_flow ? text_.find_first_of(",}", member.value) : nowhere});
      while (end > member.value && shell::is_blank(text_[end - 1])) --end;
    }
  }

  [[nodiscard]] Splice remove(const Member& member) const {
    const bool starts_line = after(" \t", line_start(member.key)) == member.key;
    if (!is_json_ && starts_line)
      return {between(line_start(member.key), line_end(member.end) + 1)};
    const std::size_t next = after(" \t\n", member.end);
    if (text_[next] == ',') return {between(member.key, after(" \t\n", next + 1))};
    const std::size_t before = text_.find_last_not_of(" \t\n", member.key - 1);
    return {between(before != nowhere && text_[before] == ',' ? before : member.key, member.end)};
  }

  [[nodiscard]] Splice add(const std::string& path, const std::string& value) const {
    std::string parent = path;
    std::optional<Member> holder;
    while (!holder && holds(parent, ".")) {
      parent.erase(parent.rfind('.'));
      holder = locate(parent);
    }
    const std::vector<std::string> parts = split(holder ? path.substr(parent.size()) : path, ".");
    const std::size_t brace = holder ? holder->value : is_json_ ? root_brace() : nowhere;
    if (brace != nowhere && text_[brace] == '{') return add_in_braces(brace, parts, value);
    if (holder && !holder->is_block)
      return {value_span(holder->value, holder->end),
              fmt::format("{{{}}}", flow_member(parts, value))};

    std::string indent = holder ? indent_of(holder->key) + "  " : "";
    if (holder && holder->end > holder->after_colon) {
      std::size_t child = after(" \t\n", line_end(holder->after_colon));
      while (text_[child] == '#') child = after(" \t\n", line_end(child));
      indent = indent_of(child);
    }
    std::string lines;
    for (const std::string& part : parts) {
      lines += fmt::format("\n{}{}:", indent, part);
      indent += "  ";
    }
    const std::size_t at = line_end(holder ? holder->end : text_.find_last_not_of(" \t\n"));
    return {between(at, at), fmt::format("{} {}", lines, literal(value))};
  }

  [[nodiscard]] std::size_t root_brace() const {
    std::size_t at = after(" \t\n", 0);
    while (at < text_.size() && text_[at] != '{') {
      const bool is_block = text_.compare(at, 2, "/*") == 0;
      at = after(" \t\n",
                 is_block ? std::min(text_.find("*/", at + 2), text_.size()) + 2 : line_end(at));
    }
    return at;
  }

  [[nodiscard]] std::string flow_member(std::span<const std::string> parts,
                                        const std::string& value) const {
    const std::string key = is_json_ ? json_text(parts.front()) : parts.front();
    if (parts.size() == 1) return fmt::format("{}: {}", key, literal(value));
    return fmt::format("{}: {{{}}}", key, flow_member(parts.subspan(1), value));
  }

  /// As the first member, so that no other line needs a comma.
  [[nodiscard]] Splice add_in_braces(std::size_t brace, std::span<const std::string> parts,
                                     const std::string& value) const {
    const std::size_t next = after(" \t\n", brace + 1);
    const std::string member = flow_member(parts, value) + (text_[next] == '}' ? "" : ",");
    if (next <= line_end(brace))
      return {between(next, next), member + (text_[next] == '}' ? "" : " ")};
    return {between(line_end(brace), line_end(brace)),
            fmt::format("\n{}{}", indent_of(next), member)};
  }

  const Sheet& sheet_;
  std::string text_;
  std::string plain_;  ///< As keys are compared.
  bool is_json_ = false;
};

}  // namespace

std::string in_case_of(std::string_view example, std::string value) {
  if (is_one_of(example, {"True", "False"}) && is_one_of(value, {"true", "false"}))
    value[0] = value[0] == 't' ? 'T' : 'F';
  return value;
}

Splice config_splice(const Sheet& sheet, const std::string& path, const std::string& value) {
  if (sheet.is_toml) return toml_splice(sheet, path, value);
  return Config(sheet).change(path, value);
}

}  // namespace stepsim::formats::jobs
