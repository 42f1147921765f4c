#pragma once

#include <vector>

#include "sim/engine/task_graph.hpp"

namespace stepsim::sim {

struct TaskRun {
  Seconds start;
  Seconds end;
  /// The dependency or lane predecessor that ended last. From `Timeline::last`, these links are
  /// the critical path.
  TaskId waited_for = no_id;
};

struct PoolRun {
  Bytes peak;
  Bytes left;
};

struct Timeline {
  std::vector<TaskRun> tasks;
  std::vector<PoolRun> pools;
  TaskId last = no_id;  ///< The task that ends last.
};

/// The discrete-event loop. It keeps its arrays between runs.
class Engine {
 public:
  /// The timeline is valid until the next run. Throws std::logic_error on a deadlock.
  const Timeline& run(const TaskGraph& graph);
};

}  // namespace stepsim::sim
