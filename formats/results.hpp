#pragma once

#include <string>
#include <vector>

#include "core/observation.hpp"
#include "core/result.hpp"
#include "formats/node.hpp"

namespace stepsim::formats {

/// Every key that has a value, stated or assumed. Reading it back gives the same job.
[[nodiscard]] Node scenario_node(Scenario scenario);

/// What `--json` prints: docs/commands.md.
[[nodiscard]] Node unmodelled_node(const std::vector<Unmodelled>& settings);
[[nodiscard]] Node result_node(const Result& result);
[[nodiscard]] Node estimate_node(const Estimate& estimate);
[[nodiscard]] Node collective_node(const CollectiveResult& result);
[[nodiscard]] Node topology_node(Cluster cluster, const std::string& drawing,
                                 const std::vector<std::string>& notes);

}  // namespace stepsim::formats
