#pragma once

#include <cstddef>
#include <vector>

#include "sim/collectives/communicator.hpp"
#include "sim/engine/task_graph.hpp"
#include "sim/kernels/run.hpp"
#include "sim/step/ledger.hpp"

namespace stepsim::sim {

/// What a picture of a step needs and its task graph does not hold. A step keeps one only if asked.
class TraceLog {
 public:
  /// Memory that is taken or returned within a task of kernels.
  struct Change {
    Held kind = Held::buffers;
    Run run;
    Seconds offset;  ///< The time of the task's kernels before `run`.
    TaskId task = no_id;
    Seconds task_time;  ///< That of all its kernels.
  };

  /// Traffic of a pipeline's stage that has no route, in a whole step.
  struct Message {
    int stage = 0;
    std::vector<topology::Load> loads;
    Bytes amount;
  };

  void add_change(std::size_t rank, Held kind, const Run& run, Seconds offset) {
    if (rank >= changes_.size()) changes_.resize(rank + 1);
    changes_[rank].push_back({.kind = kind, .run = run, .offset = offset});
  }

  /// The rank's changes since its last task belong to this one.
  void add_task(std::size_t rank, TaskId task, Seconds time) {
    if (rank >= changes_.size()) changes_.resize(rank + 1);
    std::vector<Change>& changes = changes_[rank];
    for (auto each = changes.rbegin(); each != changes.rend() && each->task == no_id; ++each) {
      each->task = task;
      each->task_time = time;
    }
  }

  /// From `stage` to the next and back, so many times.
  void add_message(int stage, const Communicator& way, const CollectiveFlow& flow, double times) {
    messages_.push_back({stage, way.routes()[flow.route].loads, times * flow.amount});
  }

  [[nodiscard]] const std::vector<Change>& changes(std::size_t rank) const {
    return changes_.at(rank);
  }
  [[nodiscard]] const std::vector<Message>& messages() const { return messages_; }

 private:
  std::vector<std::vector<Change>> changes_;  ///< By rank, in the order of their launch.
  std::vector<Message> messages_;
};

}  // namespace stepsim::sim
