#pragma once

#include <string>
#include <vector>

#include "calibrate/system/system.hpp"
#include "calibrate/system/tree.hpp"

namespace stepsim::calibrate {

/// The links from the CPU down to the PCI device at or above `folder`, a real path under
/// /sys/devices. A virtual machine's ports are made up, so only the device's own end is given.
[[nodiscard]] std::vector<PcieLink> pcie_links(const SystemTree& tree,
                                               const SystemTree::Path& folder, Platform platform);

/// What both ends of the link can do.
[[nodiscard]] PcieSlot capacity_of(const PcieLink& link);

/// The link's lanes now, at the generation that it reaches when it has work.
[[nodiscard]] PcieSlot working_slot(const PcieLink& link);

/// The slowest working slot on the way to the CPU; zeros where none is known.
[[nodiscard]] PcieSlot narrowest(const std::vector<PcieLink>& links);

/// "4.0 x16"
[[nodiscard]] std::string slot_name(PcieSlot slot);

}  // namespace stepsim::calibrate
