#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace stepsim::formats::shell {

/// Bytes of a job's files, which `Sources` numbers one after another. Address zero is nowhere.
struct Span {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
  explicit operator bool() const { return begin != 0; }
};

/// A byte that remembers where it was written, through any number of variables. That is what lets
/// a message name the line, and an edit change `BATCH=16` rather than `--batch $BATCH`.
struct Letter {
  std::uint32_t at = 0;
  std::uint16_t length = 0;  ///< Of the source: 1, or all of the `$(...)` that computed it.
  char character = 0;
  bool unknown : 1 = false;      ///< It stands for a text that only a run would tell.
  bool unset : 1 = false;        ///< That text is an argument or variable that nobody gave.
  bool counts_gpus : 1 = false;  ///< That text follows from the number of GPUs.
  bool quoted : 1 = false;
};

using Text = std::vector<Letter>;
using View = std::span<const Letter>;

[[nodiscard]] Text text_of(std::string_view characters);
[[nodiscard]] inline Text copy_of(View view) { return {view.begin(), view.end()}; }
[[nodiscard]] Text unknown_text(Span where = {});

/// An unset letter is left out, and any other unknown one is `?`.
[[nodiscard]] std::string string_of(View view);

/// The first unknown letter, or null.
[[nodiscard]] const Letter* unknown_in(View view);

/// Whether it is empty when the script is run without arguments in an empty environment.
[[nodiscard]] bool is_empty(View view);

/// From the first letter to the last, whatever lies between.
[[nodiscard]] Span extent_of(View view);

/// The same, but nowhere unless they were written in one piece.
[[nodiscard]] Span span_of(View view);

/// Gives `where` to the letters that come from nowhere.
[[nodiscard]] Text computed_at(Text text, Span where);

void append(Text& text, View more);
[[nodiscard]] bool starts_with(View view, std::string_view prefix);
[[nodiscard]] bool equals(View view, std::string_view characters);

/// The index of `character`, or the size.
[[nodiscard]] std::size_t find(View view, char character, std::size_t from = 0);

/// The length of the variable's name that `view` starts with.
[[nodiscard]] std::size_t name_length(View view);

[[nodiscard]] inline bool is_blank(char letter) {
  return letter == ' ' || letter == '\t' || letter == '\n';
}
[[nodiscard]] inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
[[nodiscard]] std::vector<View> split(View view, std::string_view separators);
[[nodiscard]] std::optional<long long> integer_of(std::string_view digits);

/// What follows the last slash.
[[nodiscard]] std::string base_name(std::string_view path);

}  // namespace stepsim::formats::shell
