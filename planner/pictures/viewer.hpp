#pragma once

#include <vector>

#include "core/knowledge.hpp"
#include "core/observation.hpp"
#include "core/pictures.hpp"
#include "estimate/estimate.hpp"
#include "estimate/trial.hpp"

namespace stepsim::planner {

/// Simulates the jobs of an answer again, to look into them. It is anchored on the same real runs,
/// so that the pictures agree with the words.
class Viewer {
 public:
  /// `knowledge` must outlive it.
  Viewer(const Estimate& baseline, const Knowledge& knowledge);

  /// The job and the parameters that give `result`.
  [[nodiscard]] std::pair<Scenario, Parameters> inputs_of(const Result& result) const;

  /// The job with the same settings for each GPU on fewer and more GPUs, by halves and doubles.
  /// Nodes are filled up to eight GPUs before more are added. Counts that cannot run are left out.
  [[nodiscard]] std::vector<ScaledJob> scaled(const Result& result) const;

 private:
  estimate::Trial trial_;
  estimate::Evidence evidence_;
};

}  // namespace stepsim::planner
