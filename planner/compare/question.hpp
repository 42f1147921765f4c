#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/comparison.hpp"
#include "core/knowledge.hpp"
#include "core/progress.hpp"

namespace stepsim::planner {

/// Which settings the sides of a comparison use.
enum class Tuning {
  stated,
  stated_and_checked,  ///< With a remark where the best settings would change a verdict.
  best,
  best_of_each_method
};

/// All that `compare` is asked.
struct Question {
  Alternative baseline;
  std::vector<Alternative> alternatives;  ///< With a sweep, curve after curve.
  std::vector<Observation> observations;
  Tuning tuning = Tuning::stated;
  std::optional<double> global_batch;

  std::optional<Sweep> sweep;
  std::vector<std::string> curves;  ///< The changes of each beside the swept key.
  std::function<Alternative(std::size_t curve, double value)> swept_to;
};

[[nodiscard]] Comparisons answer(const Question& question, const Knowledge& knowledge,
                                 const Progress& progress);

}  // namespace stepsim::planner
