#pragma once

#include <functional>

#include "core/units.hpp"

namespace stepsim::calibrate {

/// Runs `work(thread)` on so many threads, and gives the time from their common start to the end of
/// the last. What one throws is thrown here.
Seconds on_threads(int threads, const std::function<void(int)>& work);

}  // namespace stepsim::calibrate
