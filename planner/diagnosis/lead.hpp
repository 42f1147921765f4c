#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/finding.hpp"
#include "planner/diagnosis/variants.hpp"

namespace stepsim::planner::diagnosis {

/// What a fix asks for beyond an edit. Its text says so.
enum class Price { none, learning, hardware };

struct Way {
  Variant variant;
  std::string fix;
  Price price = Price::none;
  std::vector<KeyChange> file_changes;
};

/// How a lead is told, by the gain of its fix.
enum class Weight {
  mistake,  ///< A fault, however little it costs.
  waste,    ///< A fault where it costs much, and advice where it costs a little.
  tuning    ///< Advice.
};

/// A cause that a rule has seen in the inputs, before its fixes are weighed.
struct Lead {
  std::string cause;
  Weight weight = Weight::waste;
  std::string evidence;
  std::string check;  ///< Where the evidence rests on a default, which makes it a suspicion.
  bool of_whole_job = false;  ///< The gain is in the time from launch to exit, not in the step.
  std::vector<Way> ways;

  /// Adds a way, if there is one.
  void offer(std::optional<Variant> variant, std::string fix, Price price = Price::none);
};
using Leads = std::vector<Lead>;

/// Gains worth telling, and the gain from which waste is a fault.
inline constexpr double least_gain_of_waste = 1.05;
inline constexpr double least_gain_of_tuning = 1.10;
inline constexpr double serious_gain = 1.25;

[[nodiscard]] double gain_of(const Subject& job, const Lead& lead, const Way& way);

/// The ways that gain enough: those without a price first, then by gain.
[[nodiscard]] std::vector<const Way*> worthwhile_ways(const Subject& job, const Lead& lead);

struct Weighed {
  Finding finding;
  Price price = Price::none;
};

/// The lead as a finding, if the gain of a fix holds over the range of what is unknown.
[[nodiscard]] std::optional<Weighed> weigh(const Subject& job, const Lead& lead);

}  // namespace stepsim::planner::diagnosis
