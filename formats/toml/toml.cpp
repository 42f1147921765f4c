#include "formats/toml/toml.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "core/error.hpp"
#include "core/words.hpp"
#include "formats/tree_builder.hpp"

namespace stepsim::formats {
namespace {

bool is_dotted_key(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) || letter == '_' || letter == '-' || letter == '.';
  });
}

/// The library bounds the nesting of brackets, but not that of `a.b.c`.
void check_dotted_keys(std::string_view text, const TreeBuilder& builder) {
  int line = 1;
  int dots = 0;
  bool is_comment = false;
  char last = '\n';
  for (const char letter : text) {
    if (letter == '#' && last == '\n') is_comment = true;
    if (letter == '\n') ++line;
    if (letter == '\n' || letter == ',' || letter == '=') dots = 0;
    is_comment = is_comment && letter != '\n';
    if (letter == '.' && last != '.' && !is_comment && ++dots > deepest_input)
      builder.refuse_depth(line);
    if (letter != ' ') last = letter;
  }
}

void build_from(const toml::node& node, TreeBuilder& builder) {
  const int line = static_cast<int>(node.source().begin.line);
  if (const toml::table* table = node.as_table()) {
    builder.open_map(line);
    for (const auto& [key, member] : *table) {
      builder.key(std::string(key.str()), static_cast<int>(key.source().begin.line));
      build_from(member, builder);
    }
    builder.close();
  } else if (const toml::array* array = node.as_array()) {
    builder.open_list(line);
    for (const toml::node& item : *array) build_from(item, builder);
    builder.close();
  } else if (node.is_boolean()) {
    builder.scalar(node.value_or(false), line);
  } else if (node.is_number()) {
    builder.scalar(node.value_or(0.0), line);
  } else if (node.is_string()) {
    builder.scalar(node.value_or(std::string{}), line);
  } else {
    std::ostringstream written;
    node.visit([&](const auto& value) { written << value; });
    builder.scalar(written.str(), line);
  }
}

}  // namespace

bool starts_as_toml(std::string_view text) {
  for (text = trimmed(text); text.starts_with('#');)
    text = trimmed(text.substr(std::min(text.find_first_of("\r\n"), text.size())));
  const std::string_view line = trimmed(text.substr(0, text.find_first_of("#\r\n")));
  if (line.starts_with('[') && line.ends_with(']'))
    return is_dotted_key(line.substr(1, line.size() - 2)) && text.find('=') != text.npos;
  const std::size_t equals = line.find(" = ");
  return equals != line.npos && is_dotted_key(line.substr(0, equals));
}

Node parse_toml(const std::string& text, const Place& start) {
  TreeBuilder builder(start);
  check_dotted_keys(text, builder);
  try {
    build_from(toml::parse(text), builder);
  } catch (const toml::parse_error& error) {
    throw InputError("", "not valid TOML: " + std::string(error.description()), "",
                     builder.place(static_cast<int>(error.source().begin.line)).text());
  }
  return builder.root();
}

}  // namespace stepsim::formats
