#pragma once

#include <vector>

#include "sim/engine/flow.hpp"

namespace stepsim::sim {

/// The tasks that are in their delay, by the time at which it ends and then by id.
///
/// A binary heap. Entry 0 is unused, so that the children of entry i are 2i and 2i + 1.
class Timers {
 public:
  void reset(std::size_t most) {
    if (heap_.size() < most + 2) heap_.resize(most + 2);
    size_ = 0;
    heap_[1] = {};
  }

  [[nodiscard]] Instant next_end() const { return heap_[1].end; }

  void add(TaskId task, Instant end) {
    const Timer timer{.end = end, .task = task};
    std::size_t hole = ++size_;
    for (; hole > 1 && timer.before(heap_[hole / 2]); hole /= 2) heap_[hole] = heap_[hole / 2];
    heap_[hole] = timer;
  }

  TaskId take_next() {
    const TaskId task = heap_[1].task;
    const Timer last = heap_[size_];
    heap_[size_--].end = never;
    if (size_ == 0) return task;
    std::size_t hole = 1;
    for (std::size_t child = 2; child <= size_; child = 2 * hole) {
      if (heap_[child + 1].before(heap_[child])) ++child;
      if (last.before(heap_[child])) break;
      heap_[hole] = heap_[child];
      hole = child;
    }
    heap_[hole] = last;
    return task;
  }

 private:
  struct Timer {
    Instant end = never;
    TaskId task = no_id;

    [[nodiscard]] bool before(const Timer& other) const {
      return end < other.end || (end == other.end && task < other.task);
    }
  };

  std::vector<Timer> heap_;
  std::size_t size_ = 0;
};

}  // namespace stepsim::sim
