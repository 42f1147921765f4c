#pragma once

#include <vector>

#include "core/scenario.hpp"

namespace stepsim::planner {

/// The global batches that a job can make on a number of GPUs, by its degrees and what it states.
class Batches {
 public:
  /// The scenario's cluster gives the kind of node.
  explicit Batches(const Scenario& scenario);

  /// For each number of data-parallel ranks that the GPUs can form, the batch of which all others
  /// are multiples. The smallest comes first.
  [[nodiscard]] std::vector<double> units(int gpus) const;

  /// Whether some batch on so many GPUs is within the range. It is quick, and may say yes in vain.
  [[nodiscard]] bool reach(int gpus, Range<double> global_batch) const;

  /// More GPUs than these cannot share the batch.
  [[nodiscard]] double most_gpus(double global_batch) const;

 private:
  std::vector<double> rank_sizes_;
  double samples_of_a_rank_;
};

}  // namespace stepsim::planner
