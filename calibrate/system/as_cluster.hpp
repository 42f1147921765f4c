#pragma once

#include <vector>

#include "calibrate/system/system.hpp"
#include "core/cluster.hpp"
#include "core/profile.hpp"

namespace stepsim::calibrate {

/// One node, with only what was found stated. `models` has the catalog's row for each of the
/// system's GPUs, or is empty where the driver did not name them.
[[nodiscard]] Cluster as_cluster(const System& system, std::vector<Gpu> models);

/// What `as_cluster` could not state, and why.
[[nodiscard]] std::vector<LeftOut> undiscovered(const System& system);

/// Whether an NVLink or an NVSwitch joins the two.
[[nodiscard]] bool nvlinked(const FoundGpu& a, const FoundGpu& b);

}  // namespace stepsim::calibrate
