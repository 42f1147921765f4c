#pragma once

#include <optional>
#include <string>
#include <variant>

#include "core/scenario.hpp"
#include "core/units.hpp"

namespace stepsim {

/// One published run of a training job or a collective.
struct Measurement {
  std::string name;      ///< "source/run"
  std::string team;      ///< Who measured. A team's runs share machines and habits.
  std::string group;     ///< Runs that a user would choose between; may be empty.
  bool absolute = true;  ///< If not, only ratios of times within the group count.
  std::variant<Scenario, CollectiveScenario> scenario;

  std::optional<Seconds> time;
  std::optional<double> samples_per_second;
  std::optional<double> tokens_per_second;
  std::optional<Bytes> allocated;
  std::optional<Bytes> reserved;
  std::optional<Bytes> device;

  bool fits = true;
};

}  // namespace stepsim
