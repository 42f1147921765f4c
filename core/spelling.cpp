#include "core/spelling.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>
#include <vector>

namespace stepsim {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replace = diagonal + (lower(letter) == lower(b[j - 1]) ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

std::string nearest_spelling(std::string_view typed, std::span<const std::string_view> candidates) {
  std::string_view nearest;
  std::size_t fewest = std::max<std::size_t>(2, typed.size() / 2) + 1;
  for (const std::string_view candidate : candidates) {
    if (typed.size() >= candidate.size() + fewest) continue;
    if (const std::size_t edits = edit_distance(typed, candidate); edits < fewest) {
      fewest = edits;
      nearest = candidate;
    }
  }
  return std::string(nearest);
}

}  // namespace stepsim
