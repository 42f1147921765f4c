#pragma once

#include <string>

#include "core/parameters.hpp"

namespace stepsim::formats {

/// data/constants/, as built into the program.
[[nodiscard]] Knowledge built_in_knowledge();

/// compute.json and links.json of another folder, such as a refit's.
[[nodiscard]] Knowledge read_knowledge(const std::string& folder);

}  // namespace stepsim::formats
