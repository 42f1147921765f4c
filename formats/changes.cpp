#include "formats/changes.hpp"

#include "core/error.hpp"
#include "core/words.hpp"
#include "formats/field.hpp"
#include "formats/key_names.hpp"
#include "formats/yaml.hpp"

namespace stepsim::formats {

std::string full_key(std::string_view typed) {
  const std::string key = plain_key(typed);
  if (key == "gpus") return "cluster.gpus_per_node";
  if (key == "machine" || key == "cluster") return "cluster";
  if (key == "price") return "prices.purchase";
  for (const char* const section : {"", "cluster.", "training.", "data.", "collective."}) {
    if (is_key(section + key) || is_section(section + key)) return section + key;
  }
  return std::string(typed);
}

Change parse_change(std::string_view assignment, const std::string& origin) {
  const std::size_t equals = assignment.find('=');
  const std::string_view typed = trimmed(assignment.substr(0, equals));
  if (equals == std::string_view::npos || typed.empty()) {
    throw InputError("", quote(assignment) + " is not KEY=VALUE",
                     "write it as in cluster.nvlink=pairs", origin);
  }
  const std::string key = full_key(typed);
  const std::string value(trimmed(assignment.substr(equals + 1)));
  if (value.empty())
    throw InputError(key, "has no value", "give one, or null to remove the key", origin);
  const Place place = Place::named(origin);
  return {key, parse_yaml(value, place).at(place)};
}

std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words(1);
  int depth = 0;
  char open_quote = 0;
  for (const char letter : text) {
    if (open_quote != 0) {
      if (letter == open_quote) open_quote = 0;
    } else if (letter == '"' || letter == '\'') {
      open_quote = letter;
    } else if (letter == '[' || letter == '{') {
      ++depth;
    } else if (letter == ']' || letter == '}') {
      --depth;
    } else if (depth <= 0 && trimmed({&letter, 1}).empty()) {
      if (words.back().ends_with(',')) words.back().pop_back();
      words.emplace_back();
      continue;
    }
    words.back() += letter;
  }
  std::erase(words, "");
  return words;
}

Changes parse_changes(std::string_view text, const std::string& origin) {
  std::vector<std::string> assignments;
  for (const std::string& word : words_of(text)) {
    if (assignments.empty() || word.find('=') != std::string::npos) {
      assignments.push_back(word);
    } else {
      assignments.back() += ' ' + word;
    }
  }
  if (assignments.empty())
    throw InputError("", "changes nothing", "write it as in cluster.nvlink=pairs", origin);

  Changes changes{.text = joined(assignments, " ")};
  for (const std::string& assignment : assignments) {
    Change change = parse_change(assignment, origin);
    if (plain_key(change.key).starts_with("observed")) {
      throw InputError(change.key, "cannot be changed here",
                       "give a run with its changes, as in --observed 'nodes=2 12h/run'", origin);
    }
    changes.list.push_back(std::move(change));
  }
  return changes;
}

}  // namespace stepsim::formats
