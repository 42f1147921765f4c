#include <fmt/format.h>

#include <algorithm>

#include "core/words.hpp"
#include "formats/field.hpp"
#include "formats/jobs/sheet.hpp"
#include "formats/json.hpp"
#include "formats/quantity.hpp"
#include "formats/toml/toml.hpp"
#include "formats/yaml.hpp"

namespace stepsim::formats::jobs {
namespace {

/// Stands in a config that a script writes for what only a run would tell, before its number.
constexpr std::string_view placeholder = "__unknown_";
constexpr std::size_t most_entries = 100'000;
constexpr std::size_t longest_name = 256;

std::size_t comment_length(std::string_view rest) {
  if (rest.starts_with('#') || rest.starts_with("//"))
    return std::min(rest.find('\n'), rest.size());
  if (!rest.starts_with("/*")) return 0;
  const std::size_t end = rest.find("*/", 2);
  return end == rest.npos ? rest.size() : end + 2;
}

/// Appends the string that `rest` starts with, in double quotes, and gives its length.
std::size_t copy_string(std::string_view rest, std::string& json) {
  json += '"';
  for (std::size_t at = 1; at < rest.size(); ++at) {
    if (rest[at] == rest.front()) {
      json += '"';
      return at + 1;
    }
    if (rest[at] == '"') json += '\\';
    if (rest[at] == '\\' && at + 1 < rest.size() && rest[++at] != '\'') json += '\\';
    json += rest[at];
  }
  return rest.size();
}

std::size_t copy_bare_word(std::string_view rest, bool is_value, std::string& json) {
  std::size_t length = 1;
  const std::string_view ends = is_value ? ",[]{}\"\n#" : ",[]{}\"\n#:";
  while (length < rest.size() && ends.find(rest[length]) == ends.npos) {
    const bool after_blank = shell::is_blank(rest[length - 1]) || shell::is_digit(rest[length - 1]);
    if (after_blank && comment_length(rest.substr(length, 2)) > 0) break;
    ++length;
  }
  const std::string_view word = trimmed(rest.substr(0, length));
  if (is_one_of(word, {"true", "false", "null"})) {
    json += word;
  } else if (const auto number = parse_number(word)) {
    json += fmt::format("{}", *number);
  } else {
    json += json_text(word);
  }
  return length;
}

std::string scalar_text(const Node& node) {
  if (node.is_null()) return "null";
  if (node.list()) {
    std::string items;
    for (const Node& item : *node.list()) items.append(" ").append(scalar_text(item));
    return fmt::format("[{}]", trimmed(items));
  }
  return node.text() ? *node.text() : node.description();
}

struct Flattener {
  Sheet& sheet;
  const std::vector<std::uint32_t>& line_addresses;
  const std::vector<shell::Letter>& unknowns;

  void add(const std::string& path, const Node& node) {
    if (path.size() > longest_name || sheet.lines.size() > most_entries) return;
    if (!path.empty()) add_entry(path, node);
    if (node.map()) {
      for (const auto& [name, member] : *node.map()) add(dotted(path, plain_key(name)), member);
    }
    if (node.list() && !node.list()->empty() && node.list()->front().map())
      add(dotted(path, "0"), node.list()->front());
  }

  void add_entry(const std::string& path, const Node& node) {
    Entry entry{
        .name = path, .form = Form::config, .is_section = node.map() != nullptr, .path = path};
    // Some scripts keep the Trainer's arguments in sections.
    const std::string_view section = std::string_view(path).substr(0, path.find('.'));
    if (section.size() < path.size() &&
        (section.ends_with("_args") || section.ends_with("_arguments")))
      entry.name.erase(0, section.size() + 1);

    if (node.list()) {
      std::vector<std::string> items;
      for (const Node& item : *node.list()) items.push_back(scalar_text(item));
      entry.value = joined(items, ",");
    } else {
      entry.value = node.map() ? (node.map()->empty() ? "null" : "true") : scalar_text(node);
    }
    const std::size_t line = std::clamp<std::size_t>(node.place.line, 1, line_addresses.size());
    entry.at = line_addresses[line - 1];
    if (const std::size_t at = entry.value.rfind(placeholder); at != std::string::npos) {
      const std::size_t digits = at + placeholder.size();
      const std::size_t end = std::min(entry.value.find('_', digits), entry.value.size());
      const std::size_t index =
          shell::integer_of(entry.value.substr(digits, end - digits)).value_or(-1);
      if (index < unknowns.size()) {
        entry.unknown = unknowns[index];
        entry.value.replace(0, end + 1, "?");
      }
    }
    sheet.lines[path] = static_cast<int>(line);
    const auto earlier = sheet.entries.find(entry.name);
    // The command line beats the config.
    if (earlier == sheet.entries.end() || earlier->second.form == Form::fallback)
      sheet.entries[entry.name] = entry;
  }
};

}  // namespace

bool starts_as_json(std::string_view text) {
  for (text = trimmed(text); comment_length(text) > 0;)
    text = trimmed(text.substr(comment_length(text)));
  return text.starts_with('{');
}

std::string strict_json(std::string_view relaxed) {
  std::string json;
  char last = ' ';  // A bracket, a colon, or 'v' after a value.
  while (!relaxed.empty()) {
    const char letter = relaxed.front();
    std::size_t length = comment_length(relaxed);
    if (length > 0 || shell::is_blank(letter) || letter == '\r' || letter == ',') {
      length = std::max<std::size_t>(length, 1);
      json.append(std::ranges::count(relaxed.substr(0, length), '\n'), '\n');
    } else if (letter == ':' || letter == ']' || letter == '}') {
      json += letter;
      last = letter == ':' ? ':' : 'v';
      length = 1;
    } else {
      if (last == 'v') json += ',';
      const bool opens = letter == '{' || letter == '[';
      if (opens) {
        json += letter;
        length = 1;
      } else if (letter == '"' || letter == '\'') {
        length = copy_string(relaxed, json);
      } else {
        length = copy_bare_word(relaxed, last == ':', json);
      }
      last = opens ? letter : 'v';
    }
    relaxed.remove_prefix(length);
  }
  return json;
}

Node parse_config(const std::string& text, const Place& start) {
  if (starts_as_toml(text)) return parse_toml(text, start);
  return starts_as_json(text) ? parse_json(strict_json(text), start, Repeats::last_wins)
                              : parse_yaml(text, start, Repeats::last_wins);
}

void Sheet::add_config(const shell::Text& text, const shell::Sources& sources) {
  config = text;
  std::string characters;
  std::vector<std::uint32_t> line_addresses{0};
  std::vector<shell::Letter> unknowns;
  for (const shell::Letter& letter : text) {
    if (line_addresses.back() == 0) line_addresses.back() = letter.at;
    if (letter.unknown) {
      characters += fmt::format("{}{}_", placeholder, unknowns.size());
      unknowns.push_back(letter);
    } else {
      characters += letter.character;
    }
    if (letter.character == '\n') line_addresses.push_back(0);
  }
  Place start = sources.place(line_addresses.front());
  if (start.line > 1) start = Place::named(start.text() + ": the config that starts here");
  start.line = 1;
  is_toml = starts_as_toml(characters) || (start.source && start.source->name.ends_with(".toml"));
  const Node root = is_toml ? parse_toml(characters, start) : parse_config(characters, start);
  if (!root.map()) {
    sources.refuse(line_addresses.front(), "a config holds keys, not " + root.description(),
                   "is this the right file?");
  }
  Flattener{*this, line_addresses, unknowns}.add("", root);
}

}  // namespace stepsim::formats::jobs
