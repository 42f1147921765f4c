#pragma once

#include <string>

#include "core/doubts.hpp"
#include "core/result.hpp"

namespace stepsim::estimate {

/// Whether inputs of this scope can matter to the job that gave `result`.
[[nodiscard]] bool is_within(Scope scope, const Result& result);

/// The same for two clusters if they share the inputs of this owner.
[[nodiscard]] std::string owner_name(Owner owner, const Cluster& cluster);

}  // namespace stepsim::estimate
