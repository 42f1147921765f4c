#pragma once

#include <string>

#include "formats/node.hpp"
#include "formats/tree_builder.hpp"

namespace stepsim::formats {

/// One document, with anchors, aliases and merge keys. Tags are ignored.
[[nodiscard]] Node parse_yaml(const std::string& written, const Place& start,
                              Repeats repeats = Repeats::refused);

}  // namespace stepsim::formats
