#pragma once

#include <string>
#include <vector>

#include "core/observation.hpp"
#include "core/result.hpp"
#include "report/page.hpp"

namespace stepsim::report {

/// Each gives the answer in one sentence first, and what was assumed last.
[[nodiscard]] std::string result_text(const Result& result, Colour colour);
[[nodiscard]] std::string estimate_text(const Estimate& estimate, Colour colour);
[[nodiscard]] std::string collective_text(const CollectiveResult& result, Colour colour);
[[nodiscard]] std::string topology_text(Cluster cluster, const std::string& drawing,
                                        const std::vector<std::string>& notes, Colour colour);

}  // namespace stepsim::report
