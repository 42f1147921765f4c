#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "commands/request.hpp"

namespace stepsim::commands {

/// The points along one side of a grid, each as the changes that it makes.
using Axis = std::vector<std::vector<formats::Change>>;

/// What `simulate` gives for one scenario at one point of the grid.
struct SweepRow {
  std::size_t request = 0;
  Answer answer;  ///< Without a page. Empty where there is an error.
  std::optional<InputError> error;
};

/// Simulates each request's scenario, or each of its list, at each point of `grid`, on all cores.
/// The last axis varies fastest. A file that cannot be read is
/// thrown; a scenario that is refused is a row.
[[nodiscard]] std::vector<SweepRow> sweep(std::span<const Request> requests,
                                          std::span<const Axis> grid, const Progress& progress);

}  // namespace stepsim::commands
