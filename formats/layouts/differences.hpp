#pragma once

#include <string>

#include "formats/layouts/layout.hpp"

namespace stepsim::formats {

/// What turns one job into the other, in the words of its framework: "Megatron:
/// --sequence-parallel, and drop --recompute-granularity". Empty for another framework, or where
/// nothing of its differs.
[[nodiscard]] std::string differences_text(const JobLayout& from, const JobLayout& to);

}  // namespace stepsim::formats
