#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/shell/sources.hpp"

namespace stepsim::formats::shell {

struct Redirection {
  std::string sign;         ///< ">", ">>", "<", "<<", "<<<", ...
  bool is_standard = true;  ///< Of standard input or output, not of errors.
  View target;
  std::shared_ptr<View> document;  ///< Of "<<". It follows the line, so it is filled in later.
};

/// A command of bash, with its words as they are written: quotes and `$` are still in them.
struct Command {
  enum class Kind {
    simple,
    sequence,
    chain,  ///< `parts` joined by the `&&` and `||` in `words`.
    pipeline,
    negation,
    subshell,
    branch,       ///< `if`. `parts`: condition, body, condition, body, ..., and perhaps `else`.
    choice,       ///< `case`. `words`: the subject. `parts`: sequences, with patterns as `words`.
    each,         ///< `for`. `words`: the name, then the values.
    loop,         ///< `while`. `parts`: condition, body.
    function,     ///< `words`: the name.
    conditional,  ///< `[[ ]]`
    arithmetic,   ///< `(( ))`
  };
  Kind kind = Kind::sequence;
  std::vector<View> words;
  std::vector<Command> parts;
  std::vector<Redirection> redirections;
};

/// The commands point into `script`.
[[nodiscard]] Command parse(View script, const Sources& sources);

/// The length of the escape, quotation, substitution or bracket that `rest` starts with; 1 for
/// any other letter. Throws where it is never closed, or is nested too deep.
[[nodiscard]] std::size_t construct_length(View rest, const Sources& sources, int depth = 0);

/// The words of an array's "(a b c)", without its brackets and comments.
[[nodiscard]] std::vector<View> array_words(View inside, const Sources& sources);

/// The length of "NAME=", "NAME+=" or "NAME[i]=" at the start of `word`, or zero.
[[nodiscard]] std::size_t assignment_length(View word);

void check_depth(int depth, View where, const Sources& sources);

}  // namespace stepsim::formats::shell
