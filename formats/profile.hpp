#pragma once

#include <optional>
#include <string_view>

#include "core/fitted_profile.hpp"
#include "core/gpu.hpp"
#include "formats/node.hpp"

namespace stepsim::formats {

/// Every release reads all formats up to its own. docs/profiles.md describes the file.
inline constexpr int profile_format = 1;

[[nodiscard]] Node profile_node(const FittedProfile& fitted);

/// Whether a file claims to be a profile, of whatever format.
[[nodiscard]] bool is_profile(const Node& file);

/// Throws InputError unless it is one that this release can read.
void check_profile(const Node& file);

/// What was found and read, without what a fit made of it.
[[nodiscard]] Profile read_profile(const Node& file);

/// The catalog's GPU of a name that a driver gives. A near miss is another GPU, and gives none.
[[nodiscard]] std::optional<Gpu> gpu_called(std::string_view name);

}  // namespace stepsim::formats
