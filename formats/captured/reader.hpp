#pragma once

#include "core/model_config.hpp"
#include "formats/node.hpp"

namespace stepsim::formats {

/// Whether `config` is what `stepsim.capture` saves, rather than a config.json.
[[nodiscard]] bool is_captured(const Node& config);

/// The model under its own name. Every number in it that points at something is checked.
[[nodiscard]] ModelConfig read_captured(const Node& file);

}  // namespace stepsim::formats
