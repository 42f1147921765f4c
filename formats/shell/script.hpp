#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/shell/sources.hpp"

namespace stepsim::formats::shell {

/// An argument, as the program would get it.
struct Word {
  Text text;
  Span source;  ///< The script's word, quotes and all; nowhere if that gave several arguments.
};

using Environment = std::map<std::string, Text, std::less<>>;

/// Whether a program is Python, or one of the launchers and front ends that start it.
[[nodiscard]] bool runs_python(std::string_view program);

/// A Python program that the script would start, perhaps behind wrappers such as `nohup`.
struct Invocation {
  std::vector<Word> words;  ///< After those of the `srun ... bash -c` that it is inside.
  Environment environment;
  Environment unexported;  ///< Variables of the script that the program does not see.
  std::string folder;
  Span last_word;       ///< More arguments can be written after this.
  bool certain = true;  ///< False under a condition that only a run would decide.
};

struct Script {
  std::vector<Invocation> invocations;
  std::map<std::string, Text> written;  ///< Files that it would write, by base name.
  std::vector<std::string> notes;
};

/// Follows a bash script on paper, as if it were started without arguments in `environment`.
/// Nothing is run and nothing is written. What a program would print, apart from a few such as
/// `expr` and `dirname`, is an unknown letter, and so is whatever follows from one. Both sides of
/// an undecided condition are followed, and `exit` is passed over, since a script that wants
/// arguments would stop at once. `gpus` is what nvidia-smi would count, or zero.
[[nodiscard]] Script follow(const Sources::File& file, Sources& sources,
                            const Environment& environment, int gpus);

}  // namespace stepsim::formats::shell
