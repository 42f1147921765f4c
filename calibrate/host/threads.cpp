#include "calibrate/host/threads.hpp"

#include <future>
#include <vector>

#include "calibrate/stopwatch.hpp"

namespace stepsim::calibrate {

Seconds on_threads(int threads, const std::function<void(int)>& work) {
  std::vector<std::future<void>> running;
  running.reserve(threads);
  std::promise<void> signal;  // Goes first if a thread cannot be made, which frees the others.
  const std::shared_future<void> start = signal.get_future();
  for (int thread = 0; thread < threads; ++thread) {
    running.push_back(std::async(std::launch::async, [&work, start, thread] {
      start.get();
      work(thread);
    }));
  }
  const Stopwatch watch;
  signal.set_value();
  for (std::future<void>& thread : running) thread.get();
  return watch.elapsed();
}

}  // namespace stepsim::calibrate
