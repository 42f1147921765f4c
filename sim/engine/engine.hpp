#pragma once

#include <vector>

#include "sim/engine/few_flows.hpp"
#include "sim/engine/many_flows.hpp"
#include "sim/engine/task_graph.hpp"
#include "sim/engine/timers.hpp"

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
///
/// At each instant, the tasks that were under way and are now done end first and return their
/// memory. Then the tasks that this frees start, each after those that it waited for. Only then are
/// the rates of the flows set anew, and they hold until the next instant.
///
/// Flows are fluid: there are no packets, queues or ramps. A pool has no size, so no task waits for
/// memory.
class Engine {
 public:
  /// The timeline is valid until the next run. Throws std::logic_error on a deadlock.
  const Timeline& run(const TaskGraph& graph);

 private:
  template <class Flows>
  class Loop;

  Timeline timeline_;
  std::vector<std::int32_t> waiting_;  ///< For each task, the predecessors yet to end.
  std::vector<TaskId> ready_;
  Timers timers_;
  FewFlows few_flows_;
  ManyFlows many_flows_;
};

}  // namespace stepsim::sim
