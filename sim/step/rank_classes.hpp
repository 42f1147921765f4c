#pragma once

#include <vector>

#include "sim/job/job.hpp"
#include "sim/simulate.hpp"
#include "topology/machine.hpp"

namespace stepsim::sim {

/// The GPUs of one node that one simulated rank stands for.
struct RankClass {
  int node = 0;  ///< Among those that are simulated.
  std::vector<int> gpus;
  int stage = 0;
  bool slow = false;  ///< The one GPU of `cluster.slow_gpu`.
};

/// Ranks with the same work on the same kind of GPU and links are one class, and each stage's first
/// node stands for its others. In the order of the ranks.
[[nodiscard]] std::vector<RankClass> rank_classes(const Job& job, const topology::Machine& machine,
                                                  Folding folding);

}  // namespace stepsim::sim
