#pragma once

#include <string>

#include "core/comparison.hpp"

namespace stepsim::report {

/// Why the option fares as it does, in a sentence or two. Every figure is read off the two results:
/// their memory, their traffic and their critical paths.
[[nodiscard]] std::string reason_for(const Option& option, const Result& baseline);

}  // namespace stepsim::report
