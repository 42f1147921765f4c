#pragma once

#include <string>

#include "core/units.hpp"

namespace stepsim::calibrate {

/// What NVIDIA's driver says, through the libnvidia-ml.so.1 that the loader finds. Each line is a
/// subject ("driver", or a GPU's index), a key and a value:
///
///     driver version 550.54.14
///     0 name NVIDIA GeForce RTX 3090
///     driver outcome answered
///
/// A process of its own asks, since no thread can be taken out of a driver that hangs. After
/// `limit`, or a crash, the lines so far are given, without an outcome.
[[nodiscard]] std::string ask_nvml(Seconds limit);

}  // namespace stepsim::calibrate
