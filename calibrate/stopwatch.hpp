#pragma once

#include <chrono>

#include "core/units.hpp"

namespace stepsim::calibrate {

/// Real time since it was made.
class Stopwatch {
 public:
  [[nodiscard]] Seconds elapsed() const {
    return Seconds{
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count()};
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace stepsim::calibrate
