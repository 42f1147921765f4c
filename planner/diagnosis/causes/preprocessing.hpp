#pragma once

#include <string>
#include <vector>

#include "planner/diagnosis/lead.hpp"

namespace stepsim::planner::diagnosis {

// What is said of preprocessing, whether its time is predicted or was observed.
[[nodiscard]] Lead preprocessing_lead(const Subject& job);
[[nodiscard]] std::string preprocessing_fix(const Subject& job);
[[nodiscard]] std::vector<KeyChange> cache_changes(const Subject& job);

/// The finding for observed rates, given from the slowest, and the suspects where that one is far
/// below another or below the prediction.
[[nodiscard]] std::vector<Finding> preprocessing_findings(const Subject& job,
                                                          const std::vector<JobObservation>& rates);

}  // namespace stepsim::planner::diagnosis
