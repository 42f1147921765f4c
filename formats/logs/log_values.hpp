#pragma once

#include <optional>
#include <string_view>

// Numbers and times as training logs print them. Each `take` drops what it reads from `text`.

namespace stepsim::formats {

/// "12", "1.5e+04", "52,002" or tqdm's "1.2k". Never negative.
[[nodiscard]] std::optional<double> take_number(std::string_view& text);

/// Seconds, from "12:34", "1 day, 2:03:04.5", "1d 2h 3m 4s" or a plain number.
[[nodiscard]] std::optional<double> take_duration(std::string_view& text);

/// What follows `key` and its quotes, `:` or `=`. Empty where `line` has no such key.
[[nodiscard]] std::string_view value_of(std::string_view line, std::string_view key);

[[nodiscard]] inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

}  // namespace stepsim::formats
