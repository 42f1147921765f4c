#pragma once

#include <vector>

#include "core/observation.hpp"
#include "formats/changes.hpp"
#include "formats/node.hpp"

namespace stepsim::formats {

/// One real run under the key `observed`, as it was written.
struct ObservedRun {
  struct Reading {
    Figure figure;
    double value;  ///< Seconds or bytes.
  };

  Place place;
  Changes changes;  ///< From the scenario.
  std::vector<Reading> readings;
  bool has_preprocessing = false;
};

/// Words, as in "nodes=2 12h/run 13GiB", or keys, as in {with: nodes=2, run_time: 12h}.
[[nodiscard]] ObservedRun read_observed(const Node& run);

}  // namespace stepsim::formats
