#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "calibrate/nodes/launch.hpp"
#include "calibrate/sweep/sweep.hpp"
#include "calibrate/system/system.hpp"

namespace stepsim::calibrate {

struct MeasureOptions {
  SweepOptions sweep;
  Launch launch;
  Seconds patience{120};  ///< With ranks that are late.
  bool host_only = false;
  std::optional<std::string> probes;  ///< The program, where there is one.
  std::optional<std::string> disk;
  std::function<std::vector<Gpu>(const System&)> models;  ///< The catalog's rows for its GPUs.
};

struct Measured {
  Profile profile;
  bool interrupted = false;
  bool missed_gpus = false;  ///< Some are visible, and nothing could be timed on them.
};

/// Discovers and times the machine. Ranks other than 0 serve rank 0, and get nothing. Throws
/// InputError at the start if GPUs are visible and the probes are missing or cannot use them.
[[nodiscard]] std::optional<Measured> measure(const MeasureOptions& options);

}  // namespace stepsim::calibrate
