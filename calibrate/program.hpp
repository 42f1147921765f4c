#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/units.hpp"

namespace stepsim::calibrate {

struct Finished {
  std::optional<int> status;  ///< Nothing where it was killed or ran out of time.
  std::string output;
  std::string errors;
};

/// Runs `words` without a shell, and kills it after `limit`. Nothing where the PATH has no such
/// program.
[[nodiscard]] std::optional<Finished> run_program(const std::vector<std::string>& words,
                                                  Seconds limit);

}  // namespace stepsim::calibrate
