#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/result.hpp"
#include "sim/engine/task_graph.hpp"

namespace stepsim::sim {

/// What a task means. The engine knows none of this.
struct Meaning {
  std::string_view name;
  Cause cause = Cause::compute;
  double repeats = 1;  ///< How often it occurs in a step: it stands for like passes and layers.
  /// Of a run of kernels that starts as soon as the host lets it: the time in which they ran
  /// hidden behind their own launches.
  Seconds hidden;
  Seconds exchange;  ///< Of a run of kernels: those that are collectives.
};

struct LaneMeaning {
  int rank = no_id;  ///< Index of the simulated rank; none for a communicator.
  std::string_view name;
};

/// A task graph with the meaning of each task and lane.
class Schedule {
 public:
  /// Keeps the storage.
  void clear() {
    graph_.clear();
    meanings_.clear();
    lanes_.clear();
  }

  LaneId add_lane(LaneMeaning meaning) {
    lanes_.push_back(meaning);
    return graph_.add_lane();
  }

  TaskId add(const Task& task, const Meaning& meaning) {
    meanings_.push_back(meaning);
    return graph_.add(task);
  }

  /// Does nothing where `before` is no task.
  void order(TaskId before, TaskId after) {
    if (before != no_id) graph_.add_dependency(before, after);
  }

  [[nodiscard]] TaskGraph& graph() { return graph_; }
  [[nodiscard]] const TaskGraph& graph() const { return graph_; }
  [[nodiscard]] const Meaning& meaning(TaskId task) const { return meanings_[task]; }
  [[nodiscard]] const std::vector<LaneMeaning>& lanes() const { return lanes_; }

 private:
  TaskGraph graph_;
  std::vector<Meaning> meanings_;
  std::vector<LaneMeaning> lanes_;
};

}  // namespace stepsim::sim
