#pragma once

#include "core/cluster.hpp"
#include "core/doubts.hpp"

namespace stepsim::estimate {

/// `doubts` for a complete cluster that has measured rates: what was measured, and still holds,
/// keeps only the doubt of how a job differs from a probe.
[[nodiscard]] Doubts narrowed(Doubts doubts, const Cluster& cluster);

}  // namespace stepsim::estimate
