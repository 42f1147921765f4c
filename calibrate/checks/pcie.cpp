#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "calibrate/checks/check.hpp"
#include "calibrate/system/as_cluster.hpp"
#include "calibrate/system/pci.hpp"
#include "core/words.hpp"

namespace stepsim::calibrate {
namespace {

constexpr const char* reseat =
    "Reseat the card, try it without its riser, and see in the board's manual whether the slot "
    "shares lanes with another slot or an M.2 drive. On a rented machine, ask for another.";

/// A link, and the GPUs below it.
struct UsedLink {
  PcieLink link;
  std::vector<int> gpus;
  bool uplink = false;
  bool working = false;

  [[nodiscard]] std::string name() const {
    return uplink ? fmt::format("The link of the PCIe switch {} above {}", link.device,
                                gpus_text(gpus))
                  : fmt::format("The PCIe link of {} ({})", gpus_text(gpus), link.device);
  }
};

std::map<std::string, UsedLink> used_links(const Patient& patient) {
  std::map<std::string, UsedLink> links;
  for (const FoundGpu& gpu : patient.system.gpus) {
    // Grace reaches its GPU over NVLink, and keeps one PCIe lane for control.
    if (gpu.name.find("GH200") != std::string::npos || gpu.name.find(" GB") != std::string::npos) {
      continue;
    }
    for (const PcieLink& link : gpu.links) {
      if (link.now.lanes == 0 || link.device_most.lanes == 0) continue;
      UsedLink& used = links[link.device];
      used.link = link;
      used.gpus.push_back(gpu.index);
      used.uplink = &link != &gpu.links.back();
      used.working = used.working || gpu.state.busy >= 0.8;
    }
  }
  return links;
}

void judge(const UsedLink& used, bool several_gpus, CheckOutcome& outcome) {
  const PcieLink& link = used.link;
  const PcieSlot most = capacity_of(link);
  const int lanes = link.now.lanes;
  const std::string look = "sudo lspci -vv -s " + as_shell_word(link.device);
  if (lanes < most.lanes && link.port_most.lanes > 0) {
    outcome.show(
        "bad-gpu",
        fmt::format("{} has trained at x{}, though both its ends have x{}: it carries 1/{} "
                    "of what it could.",
                    used.name(), lanes, most.lanes, most.lanes / lanes),
        reseat);
  } else if (lanes < link.device_most.lanes && lanes <= 4 && several_gpus) {
    outcome.show(
        "pcie-bound",
        fmt::format("{} is x{}, {}; the device has x{}. One narrow slot slows the "
                    "gradient exchange of all GPUs, and any offload to RAM.",
                    used.name(), lanes,
                    link.port.empty() ? "by its slot or by a fault" : "all that its slot has",
                    link.device_most.lanes),
        "Move the card to a slot with 8 or 16 lanes from the CPU. Failing that, exchange "
        "less often: more gradient accumulation, or LoRA.");
  } else if (lanes < link.device_most.lanes) {
    outcome.notes.push_back(
        fmt::format("{} is x{} of the device's x{}. {}", used.name(), lanes, link.device_most.lanes,
                    link.port.empty() ? "Its slot cannot be seen from here, and may have no more."
                                      : "That is all that its slot has."));
  }
  if (used.working && link.now.generation > 0 && link.now.generation < most.generation) {
    outcome.suspect(
        "bad-gpu",
        fmt::format("{} runs at generation {} while the GPU works, though it can do {}.",
                    used.name(), link.now.generation, most.generation),
        "Set the slot's generation to Auto in the BIOS, and try it without its riser.", look);
  }
}

/// Whether NCCL may send from one to the other over PCIe without going through RAM.
bool peers_over_pcie(const FoundGpu& a, const FoundGpu& b) {
  if (a.index == b.index || nvlinked(a, b)) return false;
  const auto status = a.p2p.find(b.index);
  return status == a.p2p.end() ? a.name.find("GeForce") == std::string::npos : status->second;
}

/// Adds the switch ports that traffic from `from` to `to` enters by, below the CPU.
void add_ports(std::map<std::string, std::optional<unsigned>>& ports,
               const std::vector<PcieLink>& from, const std::vector<PcieLink>& to) {
  if (from.size() < 2 || to.size() < 2 || from[0].device != to[0].device) return;
  for (std::size_t at = 1; at < from.size(); ++at) {
    if (at >= to.size() || from[at].port != to[at].port) ports[from[at].port] = from[at].acs;
  }
}

/// The outcome where the PCIe tree cannot be seen.
std::optional<CheckOutcome> hidden_tree(const System& system) {
  if (system.gpus.empty()) return CheckOutcome{.unchecked = why_gpus_unknown(system)};
  if (system.gpus.size() == 1 && system.rdma_ports.empty()) return CheckOutcome{.applies = false};
  if (system.platform == Platform::wsl)
    return CheckOutcome{.unchecked = "WSL2 hides the PCIe tree"};
  const auto hidden = [](const FoundGpu& gpu) {
    return gpu.links.empty() || gpu.links[0].port.empty();
  };
  if (!std::ranges::all_of(system.gpus, hidden)) return std::nullopt;
  return CheckOutcome{.unchecked = "the real PCIe tree cannot be seen, as in a virtual machine"};
}

}  // namespace

CheckOutcome check_link_widths(const Patient& patient) {
  const System& system = patient.system;
  if (system.gpus.empty()) return {.unchecked = why_gpus_unknown(system)};
  const std::map<std::string, UsedLink> links = used_links(patient);
  if (links.empty())
    return {.unchecked = "neither the kernel nor the driver tells the links' widths"};
  CheckOutcome outcome;
  bool resting = false;
  for (const auto& [address, used] : links) {
    judge(used, system.gpus.size() > 1, outcome);
    const int generation = used.link.now.generation;
    resting |= !used.working && generation > 0 && generation < capacity_of(used.link).generation;
  }
  if (resting) {
    outcome.notes.emplace_back(
        "An idle GPU's link drops to a lower PCIe generation to save power, as here. That is no "
        "fault; `stepsim calibrate` sees it under load.");
  }
  return outcome;
}

CheckOutcome check_acs(const Patient& patient) {
  const System& system = patient.system;
  if (auto hidden = hidden_tree(system)) return std::move(*hidden);
  std::map<std::string, std::optional<unsigned>> ports;
  for (const FoundGpu& gpu : system.gpus) {
    for (const FoundGpu& other : system.gpus) {
      if (peers_over_pcie(gpu, other)) add_ports(ports, gpu.links, other.links);
    }
    for (const RdmaPort& card : system.rdma_ports) {
      if (!card.active() || patient.nodes() == 1) continue;
      add_ports(ports, gpu.links, card.links);
      add_ports(ports, card.links, gpu.links);
    }
  }

  constexpr unsigned source_validation = 0x1;
  constexpr unsigned redirects = 0x4 | 0x8;  // Of requests, and of completions.
  CheckOutcome outcome{.applies = !ports.empty()};
  std::vector<std::string> redirecting;
  std::vector<std::string> validating;
  for (const auto& [port, control] : ports) {
    if (!control) {
      outcome.unchecked = "only root may read the PCIe switches' settings; run it again with sudo";
    } else if ((*control & (redirects | source_validation)) != 0) {
      ((*control & redirects) != 0 ? redirecting : validating).push_back(port);
    }
  }
  const auto fix = [](const std::vector<std::string>& addresses) {
    std::string text =
        "Unless the machine hosts virtual machines, turn ACS off in the BIOS (often with VT-d or "
        "the IOMMU). Until the next boot:\nsudo setpci";
    for (const std::string& address : addresses) {
      text += fmt::format(" \\\n{:12}-s {} ECAP_ACS+0x6.w=0000", "", as_shell_word(address));
    }
    return text;
  };
  if (!redirecting.empty()) {
    outcome.show(
        "acs-iommu",
        fmt::format("Access control (ACS) is on at the PCIe switch ports {}. It sends "
                    "the GPUs' direct transfers round by the CPU, where they crawl or hang.",
                    joined(redirecting, ", ")),
        fix(redirecting));
  }
  if (!validating.empty()) {
    outcome.suspect("acs-iommu",
                    fmt::format("Access control (ACS) is partly on at the PCIe switch ports {}: it "
                                "checks the GPUs' direct transfers, but does not redirect them.",
                                joined(validating, ", ")),
                    fix(validating), "stepsim calibrate --quick");
  }
  return outcome;
}

CheckOutcome check_iommu(const Patient& patient) {
  const System& system = patient.system;
  if (auto hidden = hidden_tree(system)) return std::move(*hidden);
  CheckOutcome outcome{.applies = false};
  std::vector<int> translated;
  for (const FoundGpu& gpu : system.gpus) {
    const auto is_peer = [&](const FoundGpu& other) { return peers_over_pcie(gpu, other); };
    const bool rdma =
        patient.nodes() != 1 && std::ranges::any_of(system.rdma_ports, &RdmaPort::active);
    if (!rdma && std::ranges::none_of(system.gpus, is_peer)) continue;
    outcome.applies = true;
    if (gpu.iommu_translates) translated.push_back(gpu.index);
  }
  if (translated.empty()) return outcome;
  outcome.suspect(
      "acs-iommu",
      fmt::format("The IOMMU translates the addresses of {}. Direct transfers over PCIe "
                  "can then crawl or hang, even where the driver offers them.",
                  gpus_text(translated)),
      "Add iommu=pt to the kernel's command line (/etc/default/grub) and reboot, or "
      "turn the IOMMU (VT-d, AMD-Vi) off in the BIOS.",
      "stepsim calibrate --quick");
  return outcome;
}

}  // namespace stepsim::calibrate
