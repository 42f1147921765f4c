#include "bindings/task.hpp"

#include <tbb/global_control.h>

#include <chrono>
#include <new>

namespace stepsim::bindings {
namespace {

/// Joins TBB's threads at its end, unless other work still uses them.
class SchedulerLease {
 public:
  SchedulerLease() = default;
  SchedulerLease(const SchedulerLease&) = delete;
  SchedulerLease& operator=(const SchedulerLease&) = delete;
  ~SchedulerLease() { tbb::finalize(handle_, std::nothrow); }

 private:
  tbb::task_scheduler_handle handle_{tbb::attach{}};
};

}  // namespace

Task::Task(std::function<void(const Progress&)> work)
    : outcome_(std::async(std::launch::async, [this, job = std::move(work)] {
        const SchedulerLease lease;
        job([this](std::string_view stage, double done) { report(stage, done); });
      })) {}

Task::~Task() { stop(); }  // `outcome_` then joins the thread.

bool Task::wait(double seconds) const {
  return outcome_.wait_for(std::chrono::duration<double>(seconds)) == std::future_status::ready;
}

std::pair<std::string, double> Task::progress() const {
  const std::lock_guard lock(mutex_);
  return progress_;
}

void Task::report(std::string_view stage, double done) {
  if (stopped_) throw Interrupted();
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) {
    progress_.first = stage;
    progress_.second = done;
  }
}

}  // namespace stepsim::bindings
