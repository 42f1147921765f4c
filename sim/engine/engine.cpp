#include "sim/engine/engine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <stdexcept>

namespace stepsim::sim {
namespace {

[[noreturn, gnu::noinline]] void fail(const TaskGraph& graph, TaskId task, const char* problem) {
  const Task& found = graph.tasks()[task];
  throw std::logic_error(
      fmt::format("task {} (lane {}, label {}) {}", task, found.lane, found.label, problem));
}

}  // namespace

/// One run. `Flows` is FewFlows or ManyFlows, which give the same times.
template <class Flows>
class Engine::Loop {
 public:
  Loop(const TaskGraph& graph, Engine& engine, Flows& flows)
      : graph_(graph), timers_(engine.timers_), flows_(flows) {
    const std::size_t count = graph.tasks().size();
    engine.timeline_.tasks.resize(count);
    engine.timeline_.pools.assign(graph.pools(), {});
    engine.waiting_.assign(graph.predecessors().begin(), graph.predecessors().end());
    engine.ready_.resize(count);
    timers_.reset(count);
    flows_.reset(graph);

    tasks_ = graph.tasks();
    runs_ = engine.timeline_.tasks;
    pools_ = engine.timeline_.pools;
    waiting_ = engine.waiting_;
    first_ready_ = end_ready_ = engine.ready_.data();
  }

  /// Returns the task that ends last, or nothing if `Flows` had no room for a flow.
  [[gnu::flatten]] std::optional<TaskId> run() {
    for (TaskId task = 0; task < std::ssize(tasks_); ++task) {
      if (waiting_[task] == 0) make_ready(task, no_id);
    }
    while (true) {
      while (first_ready_ != end_ready_) start(*first_ready_++);
      if (overflowed_) return std::nullopt;
      flows_.update_rates(now_);

      now_ = std::min(timers_.next_end(), flows_.next_end());
      if (now_ >= never) break;
      if (flows_.next_end() <= now_) flows_.end_due(now_, [this](TaskId task) { end(task); });
      while (timers_.next_end() <= now_) end_delay(timers_.take_next());
    }
    if (ended_ < tasks_.size()) {
      TaskId stuck = 0;
      while (waiting_[stuck] == 0 && runs_[stuck].end.value() != never) ++stuck;
      fail(graph_, stuck, "never ends: deadlock");
    }
    return last_;
  }

 private:
  void make_ready(TaskId task, TaskId waited_for) {
    runs_[task].waited_for = waited_for;
    *end_ready_++ = task;
  }

  void start(TaskId id) {
    const Task& task = tasks_[id];
    runs_[id].start = Seconds{now_};
    runs_[id].end = Seconds{never};
    if (task.pool != no_id) {
      PoolRun& pool = pools_[task.pool];
      pool.left += task.takes;
      pool.peak = Bytes{std::max(pool.peak.value(), pool.left.value())};
    }
    if (std::isunordered(task.delay.value(), task.amount)) {
      fail(graph_, id, "has a length that is not a number");
    }
    if (task.delay.value() > 0) {
      timers_.add(id, now_ + task.delay.value());
    } else {
      end_delay(id);
    }
  }

  void end_delay(TaskId id) {
    const Task& task = tasks_[id];
    if (task.route != no_id && task.amount > 0) {
      if (!flows_.start(id, task.route, task.amount)) overflowed_ = true;
    } else {
      end(id);
    }
  }

  void end(TaskId id) {
    const Task& task = tasks_[id];
    runs_[id].end = Seconds{now_};
    if (task.pool != no_id) pools_[task.pool].left -= task.returns;
    last_ = id;
    ++ended_;
    graph_.for_each_successor(id, [this, id](TaskId successor) {
      if (--waiting_[successor] == 0) make_ready(successor, id);
    });
  }

  const TaskGraph& graph_;
  Timers& timers_;
  Flows& flows_;
  std::span<const Task> tasks_;
  std::span<TaskRun> runs_;
  std::span<PoolRun> pools_;
  std::span<std::int32_t> waiting_;
  /// A queue that never wraps, since each task passes through it once.
  TaskId* first_ready_ = nullptr;
  TaskId* end_ready_ = nullptr;
  Instant now_ = 0;
  bool overflowed_ = false;
  TaskId last_ = no_id;
  std::size_t ended_ = 0;
};

const Timeline& Engine::run(const TaskGraph& graph) {
  // How many flows are under way at once shows only in the run.
  std::optional<TaskId> last = Loop<FewFlows>(graph, *this, few_flows_).run();
  if (!last) last = Loop<ManyFlows>(graph, *this, many_flows_).run();
  timeline_.last = last.value_or(no_id);
  return timeline_;
}

}  // namespace stepsim::sim
