#pragma once

#include "core/fitted_profile.hpp"
#include "core/parameters.hpp"
#include "core/profile.hpp"

namespace stepsim::calibrate {

/// The figures with which our own model of kernels, copies and collectives best gives the readings,
/// of which there may be any subset. Each figure starts from the catalog's, and is kept only if a
/// reading depends on it. Throws InputError for a cluster that cannot exist.
[[nodiscard]] FittedProfile fit_profile(Profile profile, const Parameters& parameters);

}  // namespace stepsim::calibrate
