#pragma once

#include "probes/task.hpp"

namespace stepsim::probes {

/// Seconds for one call, by CUDA's events.
struct Times {
  double work = 0;
  double beside = 0;
};

/// Runs `task` so many times, back to back.
[[nodiscard]] Times time_task(const Task& task, const Device& device, int repeats);

}  // namespace stepsim::probes
