#pragma once

#include <string>
#include <string_view>

#include "formats/node.hpp"

namespace stepsim::formats {

/// Whether its first line of code is a table's header, or a key with ` = `.
[[nodiscard]] bool starts_as_toml(std::string_view text);

/// Dates and times become texts.
[[nodiscard]] Node parse_toml(const std::string& text, const Place& start);

}  // namespace stepsim::formats
