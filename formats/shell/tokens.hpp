#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/shell/syntax.hpp"

namespace stepsim::formats::shell {

/// Takes a script's words, signs and redirections one by one, for the parser. `sees` looks at what
/// comes next, and `takes` also passes it.
class Tokens {
 protected:
  Tokens(View script, const Sources& sources) : rest_(script), script_(script), sources_(sources) {}

  [[noreturn]] void refuse(std::string_view expected) const;
  View advance(std::size_t count);
  void skip_blanks();
  /// Passes what a terminal or a notebook shows before a command: `(base) me@box:~$ `, `!`.
  void skip_prompt();
  bool sees(std::string_view sign);
  bool takes(std::string_view sign);
  bool sees_word(std::string_view keyword);
  bool takes_word(std::string_view keyword);
  void expect(std::string_view keyword);
  void skip_lines();
  View here_document(const std::string& delimiter);
  /// Empty where none follows.
  View word();
  bool redirection(Command& command);
  View bracket();

  View rest_;
  View script_;
  const Sources& sources_;
  std::vector<std::pair<std::shared_ptr<View>, std::string>> awaited_;
  int depth_ = 0;
};

}  // namespace stepsim::formats::shell
