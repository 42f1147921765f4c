#include "planner/compare/on_all_cores.hpp"

#include <tbb/parallel_for.h>

#include <atomic>

namespace stepsim::planner {

void on_all_cores(std::size_t count, std::string_view stage, const Progress& progress,
                  const std::function<void(std::size_t, const Progress&)>& work) {
  std::atomic<std::size_t> done = 0;
  const Progress report = [&](std::string_view, double) {
    progress(stage, static_cast<double>(done) / static_cast<double>(count));
  };
  tbb::parallel_for(std::size_t{0}, count, [&](std::size_t index) {
    report(stage, 0);
    // A failure elsewhere must not cancel the loops inside this work, which then reads their
    // results.
    tbb::task_group_context own(tbb::task_group_context::isolated);
    tbb::parallel_for(
        0, 1, [&](int) { work(index, report); }, own);
    ++done;
  });
}

}  // namespace stepsim::planner
