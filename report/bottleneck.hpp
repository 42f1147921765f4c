#pragma once

#include <string>

#include "core/result.hpp"

namespace stepsim::report {

/// What the step waits for and why, for someone who knows PyTorch but not NCCL.
[[nodiscard]] std::string bottleneck_text(const Result& result);

}  // namespace stepsim::report
