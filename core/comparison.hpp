#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/names.hpp"
#include "core/observation.hpp"
#include "core/result.hpp"

namespace stepsim {

enum class Verdict { faster, slower, no_difference, depends, does_not_fit };
template <>
inline constexpr auto names<Verdict> = spell("faster", "slower", "no-difference", "depends",
                                             "does-not-fit");

/// A scenario to hold against the baseline.
struct Alternative {
  std::string changes;  ///< As the user wrote them.
  Scenario scenario;
};

struct Option {
  std::string changes;
  Result result;
  double speedup = 1;  ///< Samples per second, over the baseline's.
  Range<double> speedup_range;
  double speedup_before = 1;  ///< Without the observed runs.
  Verdict verdict = Verdict::no_difference;
  std::optional<Doubt> depends_on;  ///< With Verdict::depends.
};

struct Comparison {
  Estimate baseline;
  std::vector<Option> options;
};

}  // namespace stepsim
