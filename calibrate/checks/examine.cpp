#include "calibrate/checks/examine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "calibrate/system/as_cluster.hpp"
#include "calibrate/system/pci.hpp"
#include "core/quantity_text.hpp"
#include "core/words.hpp"

namespace stepsim::calibrate {
namespace {

using Parts = decltype(Checkup::machine);

/// What stops a job comes before what slows it.
constexpr auto all_checks = std::to_array<std::pair<const char*, Check*>>({
    {"GPU driver", check_driver},
    {"PyTorch's CUDA build", check_torch_build},
    {"extension locks", check_build_locks},
    {"CUDA toolkit", check_toolkit},
    {"RAM", check_ram},
    {"/dev/shm", check_shared_memory},
    {"ACS", check_acs},
    {"IOMMU", check_iommu},
    {"P2P", check_p2p},
    {"NVLink", check_nvlinks},
    {"PCIe link widths", check_link_widths},
    {"RDMA", check_rdma},
    {"network interface", check_interface},
    {"CPU cores", check_cores},
    {"idle GPUs", check_gpu_use},
    {"throttling", check_throttling},
    {"like GPUs", check_gpus_alike},
});

std::string gpu_text(const FoundGpu& gpu, const System& system) {
  std::vector<std::string> facts{gpu.name.empty() ? "unidentified" : gpu.name};
  if (gpu.memory > Bytes{}) facts.push_back(text_of(gpu.memory));
  if (const PcieSlot slot = narrowest(gpu.links); slot.lanes > 0) {
    facts.push_back("PCIe " + slot_name(slot) + (gpu.links.size() > 1 ? " via a switch" : ""));
  }
  if (!gpu.nvlinks.empty()) facts.push_back(fmt::format("{} NVLinks", gpu.nvlinks.size()));
  if (gpu.numa_node && system.cpu.numa_nodes > 1) {
    facts.push_back(fmt::format("NUMA node {}", *gpu.numa_node));
  }
  return joined(facts, ", ");
}

std::string network_text(const System& system) {
  std::vector<std::string> ports;
  for (const RdmaPort& port : system.rdma_ports) {
    if (!port.active()) continue;
    ports.push_back(
        fmt::format("{} ({} {})", port.device, name_of(port.kind), bits_text(port.speed)));
  }
  for (const NetworkInterface& card : system.interfaces) {
    if (!card.up || !card.physical) continue;
    ports.push_back(card.speed > BytesPerSecond{}
                        ? fmt::format("{} ({})", card.name, bits_text(card.speed))
                        : card.name);
  }
  return joined(ports, ", ");
}

Parts parts_of(const Patient& patient) {
  const System& system = patient.system;
  Parts parts;
  const auto add = [&](std::string name, std::string text) {
    if (!text.empty()) parts.emplace_back(std::move(name), std::move(text));
  };
  const auto limit = [](const std::string& reason) {
    return reason.empty() ? "" : ", by " + reason;
  };
  for (const FoundGpu& gpu : system.gpus) add(gpus_text({gpu.index}), gpu_text(gpu, system));
  add("driver", system.driver.version);
  if (const CpuAllowance& cpu = system.cpu; cpu.usable > 0) {
    add("CPUs", fmt::format("{:.4g} usable of {} ({} core{}){}", cpu.usable, cpu.installed,
                            cpu.cores, cpu.cores == 1 ? "" : "s", limit(cpu.limited_by)));
  }
  if (const RamAllowance& ram = system.ram; ram.usable > Bytes{}) {
    add("RAM", fmt::format("{}{}; {} available", text_of(ram.usable), limit(ram.limited_by),
                           text_of(ram.available.value_or(ram.usable))));
  }
  if (system.ram.shm) add("/dev/shm", text_of(*system.ram.shm));
  add("network", network_text(system));
  if (const auto& torch = patient.software.torch) add("PyTorch", torch->version);
  if (const auto& toolkit = patient.software.toolkit; toolkit && toolkit->release) {
    add("toolkit", fmt::format("CUDA {}.{} in {}", toolkit->release->first,
                               toolkit->release->second, toolkit->home));
  }
  std::vector<std::string> layers;
  if (system.container) layers.emplace_back("a container");
  if (system.platform == Platform::wsl) layers.emplace_back("WSL2");
  if (system.platform == Platform::virtual_machine) layers.emplace_back("a virtual machine");
  add("runs in", joined(layers, " in "));
  return parts;
}

}  // namespace

Checkup examine(const Patient& patient) {
  Checkup checkup{.machine = parts_of(patient),
                  .cluster = as_cluster(patient.system, patient.models)};
  for (const auto& [name, check] : all_checks) {
    const CheckOutcome outcome = check(patient);
    checkup.findings.insert(checkup.findings.end(), outcome.findings.begin(),
                            outcome.findings.end());
    checkup.notes.insert(checkup.notes.end(), outcome.notes.begin(), outcome.notes.end());
    if (!outcome.unchecked.empty()) {
      checkup.not_checked.push_back({name, outcome.unchecked});
    } else if (outcome.applies && outcome.findings.empty()) {
      checkup.passed.emplace_back(name);
    }
  }
  std::ranges::stable_sort(checkup.findings, {}, &Finding::certainty);
  if (!patient.job) {
    checkup.not_checked.push_back(
        {"a job's RAM, workers and threads", "no job was given; add its files or flags"});
  } else if (!patient.job_ram) {
    checkup.not_checked.push_back({"the job's RAM", "it names no model; add --model"});
  }
  return checkup;
}

}  // namespace stepsim::calibrate
