#include <fnmatch.h>

#include <algorithm>

#include "formats/shell/shell.hpp"

namespace stepsim::formats::shell {
namespace {

bool is_sign(const Word& word, std::string_view sign) {
  return equals(word.text, sign) && !word.text.front().quoted;
}

bool is_undecided(const Word& word) {
  return std::ranges::any_of(word.text,
                             [](const Letter& each) { return each.unknown && !each.unset; });
}

Truth compared(const Word& left, const std::string& sign, const Word& right, bool with_patterns) {
  if (is_undecided(left) || is_undecided(right)) return Truth::unknown;
  const std::string first = string_of(left.text);
  const std::string second = string_of(right.text);
  if (sign == "=" || sign == "==" || sign == "!=")
    return truth_of((with_patterns ? matches(right.text, first) : first == second) ==
                    (sign != "!="));
  if (sign == "=~" && second.find_first_of("\\^$.|?*+()[{") == std::string::npos)
    return truth_of(first.find(second) != std::string::npos);

  const auto one = integer_of(first);
  const auto other = integer_of(second);
  if (!one || !other) return Truth::unknown;
  if (sign == "-eq" || sign == "-ne") return truth_of((*one == *other) == (sign == "-eq"));
  if (sign == "-lt" || sign == "-ge") return truth_of((*one < *other) == (sign == "-lt"));
  if (sign == "-gt" || sign == "-le") return truth_of((*one > *other) == (sign == "-gt"));
  return Truth::unknown;
}

/// A test without `&&` and `||`. Whether a file exists is for the training machine to say.
Truth decide_one(std::span<const Word> words, bool with_patterns) {
  bool inverted = false;
  for (; words.size() > 1 && is_sign(words.front(), "!"); words = words.subspan(1))
    inverted = !inverted;
  Truth truth = words.empty() ? Truth::no : Truth::unknown;
  if (words.size() == 3) {
    truth = compared(words[0], string_of(words[1].text), words[2], with_patterns);
  } else if (!words.empty() && words.size() < 3 && !is_undecided(words.back())) {
    const bool empty = is_empty(words.back().text);
    if (words.size() == 1 || is_sign(words[0], "-n")) truth = truth_of(!empty);
    if (is_sign(words[0], "-z")) truth = truth_of(empty || words.size() == 1);
  }
  return inverted ? negated(truth) : truth;
}

}  // namespace

bool matches(View pattern, const std::string& text) {
  constexpr std::size_t longest = 256;
  if (pattern.size() > longest) return string_of(pattern) == text;
  std::string escaped;
  for (const Letter& letter : pattern) {
    if (letter.unset) continue;
    if (letter.quoted) escaped += '\\';
    escaped += letter.character;
  }
  return fnmatch(escaped.c_str(), text.c_str(), 0) == 0;
}

Truth decide(std::span<const Word> words, bool with_patterns) {
  if (std::ranges::any_of(words, [](const Word& word) { return is_sign(word, "("); }))
    return Truth::unknown;
  Truth any = Truth::no;
  Truth all = Truth::yes;
  for (std::size_t start = 0, end = 0; end <= words.size(); ++end) {
    const bool is_last = end == words.size();
    const bool is_or = is_last || is_sign(words[end], with_patterns ? "||" : "-o");
    if (!is_or && !is_sign(words[end], with_patterns ? "&&" : "-a")) continue;
    const Truth one = decide_one(words.subspan(start, end - start), with_patterns);
    start = end + 1;
    if (all != Truth::no && one != Truth::yes) all = one;
    if (!is_or) continue;
    if (any != Truth::yes && all != Truth::no) any = all;
    all = Truth::yes;
  }
  return any;
}

}  // namespace stepsim::formats::shell
