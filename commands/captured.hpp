#pragma once

#include "formats/node.hpp"

namespace stepsim::commands {

/// Checks a captured model, and gives what holds on any machine: `name`, `parameters`,
/// `trainable_parameters`, `forward_flops_per_sample`, `blocks`, `unknown_operators` and `notes`.
[[nodiscard]] formats::Node summarize_captured(const formats::Node& file);

}  // namespace stepsim::commands
