#pragma once

#include <string>

#include "formats/node.hpp"

namespace stepsim::formats {

/// A path that was written at `place`: `~/` is the home, and others start from that file's folder.
[[nodiscard]] std::string resolved_path(const std::string& typed, const Place& place = {});

/// The value of an environment variable, or `otherwise` where it is unset or empty.
[[nodiscard]] std::string variable_or(const char* name, const std::string& otherwise);

}  // namespace stepsim::formats
