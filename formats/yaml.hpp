#pragma once

#include <string>

#include "formats/node.hpp"

namespace stepsim::formats {

/// One document, with anchors, aliases and merge keys. Tags are ignored.
[[nodiscard]] Node parse_yaml(const std::string& text, const Place& start);

}  // namespace stepsim::formats
