#pragma once

#include <string>
#include <vector>

#include "core/measured_rates.hpp"
#include "core/profile.hpp"

namespace stepsim {

/// How far the fitted figures are from a series of like readings, before any curve corrects them.
struct Residuals {
  std::string what;  ///< "all_reduce on 8 GPUs"
  int setup = 0;
  int readings = 0;
  double median = 0;  ///< Of |model / reading - 1|, as are the next two.
  double worst = 0;
  double catalog = 0;  ///< The median without the profile.
};

/// A profile with all that follows from it.
struct FittedProfile {
  Profile profile;
  Cluster cluster;                    ///< The profile's, with the inferred keys.
  std::vector<std::string> inferred;  ///< Dotted keys that no tool stated, but the readings imply.
  MeasuredRates measured;
  std::vector<ByRate> catalog;  ///< For each setup, what its figures would be without the profile.
  std::vector<Residuals> residuals;
  std::vector<std::string> notes;  ///< Of the fit, and so made anew by the next.
};

}  // namespace stepsim
