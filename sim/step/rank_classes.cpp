#include "sim/step/rank_classes.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace stepsim::sim {

std::vector<RankClass> rank_classes(const Job& job, const topology::Machine& machine,
                                    Folding folding) {
  const Cluster& cluster = job.scenario.cluster;
  const int per_node = *cluster.gpus_per_node;
  const int stage_gpus = job.layout.stage_gpus();
  const bool unfolded = folding == Folding::unfolded;
  std::vector<int> leaders = machine.representatives();
  if (unfolded || job.runtime == Runtime::layer_split) {
    std::iota(leaders.begin(), leaders.end(), 0);
  } else if (job.runtime == Runtime::data_parallel) {
    leaders.front() = -1;  // GPU 0 has work of its own.
  }
  // In the last stage, whose head makes it the busiest.
  const int slow_rank = cluster.slow_gpu.value_or(1) < 1 ? job.gpus() - stage_gpus : -1;

  std::vector<RankClass> classes;
  int node = -1;
  int real_node = -1;
  for (int stage = 0; stage < job.layout.stages; ++stage) {
    const int first = stage * stage_gpus;
    const int count = unfolded ? stage_gpus : std::min(stage_gpus, per_node);
    for (int rank = first; rank < first + count; ++rank) {
      if (std::exchange(real_node, rank / per_node) != rank / per_node) ++node;
      const int gpu = rank % per_node;
      const auto is_like = [&](const RankClass& members) {
        return members.node == node && members.stage == stage && !members.slow &&
               leaders[members.gpus.front()] == leaders[gpu];
      };
      const auto latest =
          classes.rbegin() + std::min<std::ptrdiff_t>(per_node, std::ssize(classes));
      const auto like = std::find_if(classes.rbegin(), latest, is_like);
      if (like == latest) {
        classes.push_back({node, {gpu}, stage, rank == slow_rank});
      } else {
        like->gpus.push_back(gpu);
      }
    }
  }
  return classes;
}

}  // namespace stepsim::sim
