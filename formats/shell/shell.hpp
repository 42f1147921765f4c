#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/shell/script.hpp"
#include "formats/shell/syntax.hpp"

namespace stepsim::formats::shell {

/// `presumed` is a program's exit status: good enough for `&&`, but not for `if`.
enum class Truth { no, yes, unknown, presumed };
[[nodiscard]] inline Truth truth_of(bool holds) { return holds ? Truth::yes : Truth::no; }
[[nodiscard]] Truth negated(Truth truth);

/// `test`, `[` and `[[`, with the brackets removed.
[[nodiscard]] Truth decide(std::span<const Word> words, bool with_patterns);

/// Whether `text` matches a pattern such as `7b*`, whose quoted letters stand for themselves.
[[nodiscard]] bool matches(View pattern, const std::string& text);

/// What a small utility would print, or nothing for a program that we do not know.
[[nodiscard]] std::optional<Text> utility_output(std::span<const Word> words, const Text& input,
                                                 const std::string& folder, int gpus);

/// The state and the work of `follow`.
class Shell {
 public:
  Shell(Sources& sources, int gpus) : sources_(sources), gpus_(gpus) {}
  Script follow(const Sources::File& file, const Environment& environment);

 private:
  using Items = std::vector<Text>;
  struct Variable {
    std::shared_ptr<const Items> items;  ///< Shared, so that a subshell is cheap. Null: unset.
    std::vector<std::string> keys;       ///< Of an associative array.
    bool associative = false;
    bool exported = false;
  };
  using Variables = std::map<std::string, Variable, std::less<>>;
  struct State {
    Variables variables;
    Items arguments;  ///< From $0.
    std::string folder;
    bool exports_all = false;
  };
  enum class Jump { none, next_round, out_of_loop, out_of_function };
  enum class Quoting { word, string, document };

  /// One more level of running or expanding, for as long as it lives.
  class Level {
   public:
    Level(Shell& shell, View where);
    Level(const Level&) = delete;
    ~Level() { --shell_.depth_; }

   private:
    Shell& shell_;
  };

  // execution.cpp
  Truth run(const Command& command);
  Truth run_bare(const Command& command);
  Truth run_text(Text script);
  Truth run_pipeline(const Command& command);
  Truth in_subshell(const std::function<Truth()>& work);
  Text output_of(const std::function<void()>& work);
  State snapshot();
  void spend(std::size_t letters);

  // control_flow.cpp
  Truth run_chain(const Command& command);
  Truth run_branches(std::span<const Command> parts);
  Truth run_choice(const Command& command);
  Truth run_each(const Command& command);
  Truth run_loop(const Command& command);
  bool ends_loop();
  void either(View where, const std::function<void()>& one, const std::function<void()>& other);

  // commands.cpp
  Truth run_simple(const Command& command);
  Truth call(std::vector<Word> words, Span last_word);
  Truth call_function(const Command& body, std::span<const Word> words);
  std::optional<Truth> call_script(std::span<const Word> words, Span last_word);
  Truth run_file(const Sources::File& file, std::span<const Word> arguments);
  const Sources::File* script_named(const Word& name);
  void record(std::vector<Word> words, Span last_word);
  void print(View text);

  // builtins.cpp
  std::optional<Truth> call_builtin(std::span<const Word> words);
  void declare(const std::string& builtin, std::span<const View> words);
  void assign(View word);
  void set(const std::string& name, Text value);
  void set_arguments(std::span<const Word> words);
  Truth read_input(std::span<const Word> words);
  Truth next_option(std::span<const Word> words);

  // expansion.cpp
  struct Fields;
  std::vector<Word> expand_words(std::span<const View> words);
  Text expand(View word, Quoting quoting = Quoting::word);
  void expand_into(Fields& fields, View word, Quoting quoting);
  std::size_t expand_dollar(Fields& fields, View rest, bool quoted);
  Text substitution(Text script, Span where);

  // parameters.cpp
  Items parameter(View inside, Span where, bool& is_list);
  std::optional<Items> value_of(const std::string& name);
  std::optional<std::size_t> index_of(Variable& array, View subscript);
  Text transformed(const Text& value, View operation);

  // arithmetic.cpp
  Text calculate(View expression);

  Sources& sources_;
  int gpus_;
  State state_;
  Script script_;
  std::map<std::string, const Command*, std::less<>> functions_;
  std::deque<std::pair<Text, Command>> parsed_;  ///< Functions point into these.
  std::vector<Variables> shadowed_;              ///< By `local`, in each running function.
  std::vector<Word> wrappers_;
  Text input_ = unknown_text();
  Text* output_ = nullptr;
  Jump jump_ = Jump::none;
  bool certain_ = true;
  int depth_ = 0;
  std::uint32_t address_ = 1;  ///< Of the command at hand.
  std::size_t spent_ = 0;
};

}  // namespace stepsim::formats::shell
