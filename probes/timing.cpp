#include "probes/timing.hpp"

#include <array>
#include <thread>

namespace stepsim::probes {
namespace {

void record(const Owned<cudaEvent_t>& event, cudaStream_t stream) {
  check(cudaEventRecord(event.get(), stream), "cudaEventRecord");
}

void wait_for(const Owned<cudaEvent_t>& event, const Task& task) {
  while (!has_happened(event)) {
    if (task.watch) task.watch();
    std::this_thread::yield();
  }
}

/// Keeps a second stream busy, two calls deep, so that little of it outlasts the work.
class SecondStream {
 public:
  SecondStream(const Task& task, const Owned<cudaEvent_t>& start) : task_(task) {
    check(cudaStreamWaitEvent(stream_.get(), start.get(), 0), "cudaStreamWaitEvent");
    enqueue();
    enqueue();
  }

  void refill() {
    if (has_happened(ends_[calls_ % 2])) enqueue();
  }

  /// The mean time of a call since `start`, without the last one, which ran alone.
  double finish(const Owned<cudaEvent_t>& start) {
    wait_for(ends_[(calls_ + 1) % 2], task_);
    return seconds_between(start, ends_[calls_ % 2]) / (calls_ - 1);
  }

 private:
  void enqueue() {
    task_.beside(stream_.get());
    record(ends_[calls_++ % 2], stream_.get());
  }

  const Task& task_;
  Owned<cudaStream_t> stream_ = make_stream();
  std::array<Owned<cudaEvent_t>, 2> ends_{make_event(), make_event()};
  int calls_ = 0;
};

}  // namespace

Times time_task(const Task& task, const Device& device, int repeats) {
  const auto start = make_event();
  const auto stop = make_event();
  if (task.line_up) task.line_up(device.stream());
  record(start, device.stream());
  const auto second = task.beside ? std::make_unique<SecondStream>(task, start) : nullptr;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    task.enqueue(device.stream());
    if (second) second->refill();
  }
  check(cudaGetLastError(), "a kernel's launch");
  record(stop, device.stream());

  while (second && !has_happened(stop)) {
    task.watch();
    second->refill();
  }
  wait_for(stop, task);
  return {seconds_between(start, stop) / repeats, second ? second->finish(start) : 0};
}

}  // namespace stepsim::probes
