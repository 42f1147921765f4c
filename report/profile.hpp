#pragma once

#include <optional>
#include <string>

#include "core/fitted_profile.hpp"
#include "report/page.hpp"

namespace stepsim::report {

/// `path` is where the profile was written.
[[nodiscard]] std::string profile_text(const FittedProfile& fitted,
                                       const std::optional<std::string>& path, Colour colour);

}  // namespace stepsim::report
