#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "core/observation.hpp"
#include "formats/changes.hpp"
#include "formats/logs/observed_log.hpp"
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
  std::vector<std::pair<JobFigure, double>> job_readings;
  std::optional<ObservedLog> log;  ///< It may tell nothing. What is typed beside it beats it.
};

/// Words, as in "nodes=2 12h/run 13GiB", or keys, as in {with: nodes=2, run_time: 12h}. The words
/// may name a log or end in pasted lines of one, as may the key `log`.
[[nodiscard]] ObservedRun read_observed(const Node& run);

}  // namespace stepsim::formats
