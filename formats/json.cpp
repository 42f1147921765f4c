#include "formats/json.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <sstream>

#include "formats/tree_builder.hpp"

namespace stepsim::formats {
namespace {

using Json = nlohmann::ordered_json;

/// The length of the string or comment that `rest` starts with, or zero.
std::size_t string_or_comment(std::string_view rest) {
  std::size_t end = 0;
  if (rest.starts_with("//")) end = rest.find('\n');
  if (rest.starts_with("/*")) end = rest.find("*/");
  if (rest.starts_with('"')) {
    for (end = 1; end < rest.size() && rest[end] != '"';) end += rest[end] == '\\' ? 2 : 1;
    ++end;
  }
  return std::min(end, rest.size());
}

/// Python's json module writes these words bare, and real config.json files hold them.
std::string with_special_numbers_quoted(std::string_view text) {
  if (text.find("NaN") == text.npos && text.find("Infinity") == text.npos) return std::string(text);
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    std::size_t special = 0;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (text.starts_with(word)) special = word.size();
    }
    const std::string_view piece =
        text.substr(0, std::max<std::size_t>({1, special, string_or_comment(text)}));
    if (special > 0) out += '"';
    out += piece;
    if (special > 0) out += '"';
    text.remove_prefix(piece.size());
  }
  return out;
}

/// nlohmann's SAX interface, with the line of each event.
class JsonEvents {
 public:
  JsonEvents(std::string text, const Place& start, Repeats repeats)
      : stream_(std::move(text)), tree_(start, repeats) {}

  Node parse() {
    Json::sax_parse(stream_, this, Json::input_format_t::json, true, /*ignore_comments=*/true);
    return tree_.root();
  }

  bool null() { return scalar({}); }
  bool boolean(bool value) { return scalar(value); }
  bool number_integer(std::int64_t value) { return scalar(static_cast<double>(value)); }
  bool number_unsigned(std::uint64_t value) { return scalar(static_cast<double>(value)); }
  bool number_float(double value, const std::string&) { return scalar(value); }
  bool string(std::string& value) { return scalar(value); }
  static bool binary(Json::binary_t&) { return false; }

  bool key(std::string& name) {
    tree_.key(name, line());
    return true;
  }
  bool start_object(std::size_t) {
    tree_.open_map(line());
    return true;
  }
  bool start_array(std::size_t) {
    tree_.open_list(line());
    return true;
  }
  bool end_object() { return end_array(); }
  bool end_array() {
    tree_.close();
    return true;
  }

  bool parse_error(std::size_t, const std::string&, const Json::exception& error) {
    // The library's text starts with its own code and position, and may end with a long token.
    std::string_view why = error.what();
    const std::size_t dash = why.find(" - ");
    why.remove_prefix(dash == std::string_view::npos ? why.find("] ") + 2 : dash + 3);
    throw JsonSyntaxError(
        "",
        "not valid JSON: " +
            std::string(why.substr(0, std::min<std::size_t>(why.find("; last read"), 100))),
        "check the commas, quotes and brackets, and that the file is saved as UTF-8",
        tree_.place(line()).text());
  }

 private:
  bool scalar(Node value) {
    tree_.scalar(std::move(value), line());
    return true;
  }

  /// The last character read is left out: the parser looks one ahead to find a number's end.
  int line() {
    const std::string_view text = stream_.view();
    const std::streamoff read = stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
    for (; counted_ + 1 < read; ++counted_) line_ += text[counted_] == '\n' ? 1 : 0;
    return line_;
  }

  std::istringstream stream_;
  TreeBuilder tree_;
  std::streamoff counted_ = 0;
  int line_ = 1;
};

Json to_json(const Node& node) {
  if (node.boolean()) return *node.boolean();
  if (node.text()) return *node.text();
  if (const double* number = node.number()) {
    const bool whole = *number == std::round(*number) && std::abs(*number) < 0x1p63;
    return whole ? Json(static_cast<std::int64_t>(*number)) : Json(*number);
  }
  if (node.list()) {
    Json items = Json::array();
    for (const Node& item : *node.list()) items.push_back(to_json(item));
    return items;
  }
  if (node.map()) {
    Json::object_t members;
    members.reserve(node.map()->size());
    for (const auto& [name, value] : *node.map()) members.emplace_back(name, to_json(value));
    return members;
  }
  return nullptr;
}

}  // namespace

Node parse_json(std::string_view text, const Place& start, Repeats repeats) {
  return JsonEvents(with_special_numbers_quoted(text), start, repeats).parse();
}

std::string json_text(const Node& node, Layout layout) {
  return to_json(node).dump(layout == Layout::indented ? 2 : -1, ' ', false,
                            Json::error_handler_t::replace);
}

}  // namespace stepsim::formats
