#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/finding.hpp"
#include "core/profile.hpp"

namespace stepsim {

/// What `stepsim doctor` makes of a machine.
struct Checkup {
  /// What follows a line break in a fix is a command, to be shown as it is.
  std::vector<Finding> findings;
  std::vector<std::string> passed;
  std::vector<LeftOut> not_checked;
  std::vector<std::string> notes;  ///< What may look like a fault, and is none.
  std::vector<std::pair<std::string, std::string>> machine;  ///< Its parts, in words.
  Cluster cluster;                                           ///< Only what was found is stated.
};

}  // namespace stepsim
