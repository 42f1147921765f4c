#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/comparison.hpp"
#include "core/parameters.hpp"
#include "core/progress.hpp"

namespace stepsim::planner {

/// The batch at which best against best is fair: the same on every side, since a larger one hides
/// communication and changes what is learned. It is the baseline's where that states one. Else it
/// is a usual one, doubled until every GPU of every side has a sample.
[[nodiscard]] CommonBatch common_batch(const Scenario& baseline,
                                       std::span<const Alternative> alternatives,
                                       const Parameters& parameters);

/// Gives each side of a comparison its best settings. Keys that a side's changes name are kept.
struct SideTuner {
  std::optional<Method> method;  ///< Absent: as the scenario states.
  double global_batch = 0;       ///< A side that cannot divide it gets up to a quarter more.
  const Parameters& parameters;

  /// Where nothing fits, the settings that need the least memory, to show by how much.
  [[nodiscard]] Scenario best(const Alternative& side, const Progress& progress) const;

  /// The same, but with the baseline's settings where they are as good: sides that differ in less
  /// have a narrower range and a plainer reason. Where they only fit, they are its fallback.
  [[nodiscard]] Alternative best_beside(Alternative side, const Scenario& tuned_baseline,
                                        const Progress& progress) const;

  /// The side with the settings of another, without a search.
  [[nodiscard]] Scenario with_settings_of(const Alternative& side, Scenario other) const;
};

/// The methods that people use on this model, the lightest first.
[[nodiscard]] std::vector<Method> methods_for(const Scenario& scenario,
                                              const Parameters& parameters);

}  // namespace stepsim::planner
