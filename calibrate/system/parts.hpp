#pragma once

#include <string>

#include "calibrate/system/system.hpp"
#include "calibrate/system/tree.hpp"

namespace stepsim::calibrate {

// The steps of `discover`. Those that take the system use its platform and variables.

[[nodiscard]] Variables read_variables(const SystemTree& tree);
[[nodiscard]] CpuAllowance read_cpu(const SystemTree& tree, const System& system);
[[nodiscard]] RamAllowance read_ram(const SystemTree& tree, const System& system);
[[nodiscard]] std::vector<NetworkInterface> read_interfaces(const SystemTree& tree,
                                                            const System& system);
[[nodiscard]] std::vector<RdmaPort> read_rdma_ports(const SystemTree& tree, const System& system);

/// Fills in the driver and all GPUs, from the text of `ask_nvml` and from the PCI bus.
void add_gpus(System& system, const SystemTree& tree, const std::string& nvml_answers);

}  // namespace stepsim::calibrate
