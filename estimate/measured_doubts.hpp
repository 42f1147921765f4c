#pragma once

#include "core/cluster.hpp"
#include "core/doubts.hpp"

namespace stepsim::estimate {

/// `doubts` for a complete cluster that has measured rates: what was measured, and still holds,
/// keeps only the doubt of how a job differs from a probe.
[[nodiscard]] Doubts narrowed(Doubts doubts, const Cluster& cluster);

/// Whether a complete cluster has timings of its slots that still hold, whatever their lanes are.
[[nodiscard]] bool pcie_is_measured(const Cluster& cluster);

}  // namespace stepsim::estimate
