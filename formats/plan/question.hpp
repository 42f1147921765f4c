#pragma once

#include <string>
#include <vector>

#include "core/plan.hpp"
#include "formats/scenario_document.hpp"

namespace stepsim::formats {

/// The document, with the cluster of the first of `plan.machines` if it has none of its own.
[[nodiscard]] ScenarioDocument with_a_cluster(const ScenarioDocument& document);

/// The scenario and its `plan` section, checked. The document has a cluster.
[[nodiscard]] PlanQuestion read_plan_question(const ScenarioDocument& document);

}  // namespace stepsim::formats
