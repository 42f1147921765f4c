#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/node.hpp"
#include "formats/shell/script.hpp"

namespace stepsim::formats::jobs {

using Names = std::initializer_list<std::string_view>;

[[nodiscard]] bool is_one_of(std::string_view name, Names candidates);
[[nodiscard]] inline bool holds(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// How a setting is written. A `fallback` is not: it is the default of whoever reads it.
enum class Form { fallback, flag, assignment, config, variable, recipe };

/// One setting of a launcher or a front end, in its own words.
struct Entry {
  std::string name;   ///< Lower case, with `_` for `-`; dotted where it is nested.
  std::string value;  ///< Items are joined by commas, and an unknown part is `?`.
  Form form = Form::fallback;
  std::uint32_t at = 0;
  std::optional<shell::Letter> unknown;
  bool is_bare = false;     ///< A flag without a value, which is "true".
  bool is_section = false;  ///< It holds keys.

  std::string path;           ///< In a config: the name, with any section that `name` leaves out.
  shell::Span first_written;  ///< The value, perhaps in the assignment of a variable.
  shell::Span as_passed;      ///< The value, in the command.
  shell::Span whole;          ///< The flag with its value.
  mutable bool is_read = false;

  [[nodiscard]] std::string word() const;  ///< In lower case.
  [[nodiscard]] std::optional<double> number() const;
  [[nodiscard]] std::vector<std::string> items() const;

  /// Anything but false, no, none, zero and the like.
  [[nodiscard]] bool is_on() const;
};

/// The settings that one program gets, from its config and its command line.
struct Sheet {
  std::map<std::string, Entry, std::less<>> entries;
  shell::Text config;                ///< The text of the config, where there is one.
  std::map<std::string, int> lines;  ///< Of each path in `config`.
  bool is_toml = false;
  shell::Span last_word;                              ///< More flags can be written after this.
  mutable std::set<std::string, std::less<>> sought;  ///< Names that were looked for in vain.

  /// The first of `names` that is written and is not null, or else the first with a default.
  [[nodiscard]] const Entry* find(Names names) const;
  [[nodiscard]] const Entry* find(std::string_view name) const { return find({name}); }
  [[nodiscard]] const Entry* written(Names names) const;
  [[nodiscard]] const Entry* first_on(Names names) const;
  [[nodiscard]] std::string word(Names names) const;

  /// "name=value name=value".
  void add_defaults(std::string_view defaults);
  void add_variable(const std::string& name, shell::View value);
  void add_config(const shell::Text& text, const shell::Sources& sources);

  /// Reads flags as argparse does, and gives the words that belong to none. A later flag beats an
  /// earlier one, and `name=value` is a setting too.
  std::vector<shell::Word> add_arguments(std::span<const shell::Word> words);

  /// Reads one flag, with the `values` that follow it.
  void add_flag(const shell::Word& flag, std::span<const shell::Word> values);
};

[[nodiscard]] bool is_flag(const shell::Word& word);

/// The hjson that DeepSpeed reads, as JSON on the same lines: comments go, commas are mended, and
/// bare words are quoted.
[[nodiscard]] std::string strict_json(std::string_view relaxed);
[[nodiscard]] bool starts_as_json(std::string_view text);

/// JSON, hjson, TOML or YAML. Of a repeated key the last counts.
[[nodiscard]] Node parse_config(const std::string& text, const Place& start);

}  // namespace stepsim::formats::jobs
