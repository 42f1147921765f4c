#pragma once

#include <string>
#include <vector>

#include "core/job_files.hpp"

namespace stepsim {

/// What `import` found.
struct Imported {
  std::vector<std::pair<std::string, Written>> keys;  ///< In the order of the reference.
  JobFiles files;
};

}  // namespace stepsim
