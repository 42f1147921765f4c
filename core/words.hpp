#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace stepsim {

[[nodiscard]] std::string joined(const auto& texts, std::string_view separator) {
  std::string all;
  std::string_view between;
  for (const auto& text : texts) {
    all.append(between).append(text);
    between = separator;
  }
  return all;
}

/// The pieces of `text` between any of `separators`, without empty ones.
[[nodiscard]] std::vector<std::string> split(std::string_view text, std::string_view separators);

[[nodiscard]] std::string lower_case(std::string_view text);
[[nodiscard]] std::string_view trimmed(std::string_view text);

}  // namespace stepsim
