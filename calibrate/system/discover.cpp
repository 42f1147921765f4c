#include "calibrate/system/discover.hpp"

#include <algorithm>
#include <set>

#include "calibrate/system/nvml.hpp"
#include "calibrate/system/parts.hpp"
#include "core/words.hpp"

namespace stepsim::calibrate {
namespace {

Platform platform_of(const SystemTree& tree) {
  if (lower_case(tree.text("/proc/sys/kernel/osrelease")).find("microsoft") != std::string::npos) {
    return Platform::wsl;
  }
  return tree.pieces("/proc/cpuinfo", {"hypervisor"}, " \n").empty() ? Platform::bare_metal
                                                                     : Platform::virtual_machine;
}

/// CUDA takes the starts of UUIDs, and places among the GPUs that it may open, up to the first
/// entry that names none.
std::set<int> visible_indices(const std::vector<FoundGpu>& gpus, const std::string& list) {
  std::set<int> visible;
  for (const std::string& entry : split(list, ", ")) {
    const auto named = [&](const FoundGpu& gpu) {
      if (entry.starts_with("MIG-")) return gpu.partitioned;
      if (entry.starts_with("GPU-")) return gpu.uuid.empty() || gpu.uuid.starts_with(entry);
      return leading_number(entry) == &gpu - gpus.data();
    };
    const auto unseen = [&](const FoundGpu& gpu) {
      return named(gpu) && !visible.contains(gpu.index);
    };
    const auto gpu = std::ranges::find_if(gpus, unseen);
    if (gpu == gpus.end()) break;
    visible.insert(gpu->index);
  }
  return visible;
}

int hide_gpus(System& system, const std::vector<std::string>& addresses) {
  if (!addresses.empty()) {
    return static_cast<int>(std::erase_if(system.gpus, [&](const FoundGpu& gpu) {
      return std::ranges::count(addresses, gpu.address) == 0;
    }));
  }
  if (!system.variables.has("CUDA_VISIBLE_DEVICES")) return 0;
  const std::set<int> visible =
      visible_indices(system.gpus, system.variables["CUDA_VISIBLE_DEVICES"]);
  return static_cast<int>(std::erase_if(
      system.gpus, [&](const FoundGpu& gpu) { return !visible.contains(gpu.index); }));
}

}  // namespace

System discover(const SystemTree& tree, Seconds driver_limit,
                const std::vector<std::string>& addresses) {
  System system{.platform = platform_of(tree),
                .container = tree.exists("/.dockerenv") || tree.exists("/run/.containerenv") ||
                             tree.exists("/run/secrets/kubernetes.io"),
                .variables = read_variables(tree)};
  add_gpus(system, tree, tree.recorded("nvml", [&] { return ask_nvml(driver_limit); }));
  system.hidden_gpus = hide_gpus(system, addresses);
  system.cpu = read_cpu(tree, system);
  system.ram = read_ram(tree, system);
  system.interfaces = read_interfaces(tree, system);
  system.rdma_ports = read_rdma_ports(tree, system);
  return system;
}

}  // namespace stepsim::calibrate
