#pragma once

#include <string>

#include "topology/machine.hpp"

namespace stepsim::topology {

/// The node as a text tree within 100 columns, with the nominal speed of each link, followed by
/// its NVLinks and how GPUs without them meet. Ends with a newline.
[[nodiscard]] std::string draw(const Machine& machine);

}  // namespace stepsim::topology
