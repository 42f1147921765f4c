#include <fmt/format.h>

#include <algorithm>

#include "calibrate/checks/check.hpp"
#include "calibrate/system/as_cluster.hpp"
#include "core/words.hpp"

namespace stepsim::calibrate {
namespace {

constexpr const char* look_at_nvlinks = "nvidia-smi nvlink -s";

/// The GPUs that have a peer for which `holds`.
std::vector<int> gpus_with_peer(const System& system, const auto& holds) {
  std::vector<int> indices;
  for (const FoundGpu& gpu : system.gpus) {
    const auto is_such = [&](const FoundGpu& other) {
      return gpu.index != other.index && holds(gpu, other);
    };
    if (std::ranges::any_of(system.gpus, is_such)) indices.push_back(gpu.index);
  }
  return indices;
}

bool p2p_is(bool status, const FoundGpu& gpu, const FoundGpu& other) {
  const auto found = gpu.p2p.find(other.index);
  return found != gpu.p2p.end() && found->second == status;
}

bool is_geforce(const FoundGpu& gpu) {
  return gpu.name.find("GeForce") != std::string::npos ||
         gpu.name.find("TITAN") != std::string::npos;
}

/// The variable that keeps NCCL from using P2P, if one does.
std::string p2p_switch(const Variables& variables) {
  if (leading_count(variables["NCCL_P2P_DISABLE"]) == 1) return "NCCL_P2P_DISABLE";
  const std::string level = variables["NCCL_P2P_LEVEL"];
  return level == "LOC" || level == "0" ? "NCCL_P2P_LEVEL" : "";
}

void check_variables(const System& system, CheckOutcome& outcome) {
  const Variables& variables = system.variables;
  const std::string name = p2p_switch(variables);
  const auto linked = gpus_with_peer(system, nvlinked);
  const auto able = gpus_with_peer(system, [](auto& a, auto& b) { return p2p_is(true, a, b); });
  const auto unable = gpus_with_peer(system, [](auto& a, auto& b) { return p2p_is(false, a, b); });
  if (!name.empty() && !(linked.empty() && able.empty())) {
    outcome.show(
        "fast-path-off",
        fmt::format("{} sends all traffic between GPUs through RAM, though {} could "
                    "exchange it {}.",
                    variable_text(variables, name), gpus_text(linked.empty() ? able : linked),
                    linked.empty() ? "directly (P2P)" : "over NVLink"),
        "If it was set to cure a hang, the cause is often ACS or the IOMMU. " +
            unset_text(variables, name));
  } else if (!name.empty() && unable.empty()) {
    outcome.suspect(
        "fast-path-off",
        variable_text(variables, name) +
            " sends all traffic between GPUs through RAM. That wastes NVLink and direct "
            "transfers (P2P), if these GPUs have them.",
        unset_text(variables, name), "nvidia-smi topo -p2p r");
  }
  if (leading_count(variables["NCCL_SHM_DISABLE"]) == 1 && !(name.empty() && unable.empty())) {
    outcome.show("fast-path-off",
                 variable_text(variables, "NCCL_SHM_DISABLE") +
                     " makes GPUs without P2P talk through the network stack, even in one machine.",
                 unset_text(variables, "NCCL_SHM_DISABLE"));
  }
}

bool one_gpu_job(const Patient& patient) {
  return patient.system.gpus.size() == 1 ||
         (patient.job && *patient.job->cluster.gpus_per_node == 1);
}

/// The links that are up when all bridges are on: three of four links each on the large chips.
std::size_t links_of_all_bridges(const FoundGpu& gpu, const Gpu& model) {
  const std::size_t all = gpu.nvlinks.size() + gpu.nvlinks_down;
  return model.nvlink_speed >= 300 * gigabyte_per_second ? std::min<std::size_t>(all, 12)
         : model.memory_kind == MemoryKind::hbm          ? 0
                                                         : all;
}

}  // namespace

CheckOutcome check_p2p(const Patient& patient) {
  const System& system = patient.system;
  if (one_gpu_job(patient)) return {.applies = false};
  CheckOutcome outcome{.unchecked = why_gpus_unknown(system)};
  if (system.gpus.empty()) return outcome;
  check_variables(system, outcome);
  if (!outcome.unchecked.empty()) return outcome;
  if (std::ranges::all_of(system.gpus, [](const FoundGpu& gpu) { return gpu.p2p.empty(); })) {
    outcome.unchecked = "the driver does not tell";
    return outcome;
  }

  // NCCL would not use it between sockets, and unlike GPUs never have it.
  const auto lacks = [](const FoundGpu& a, const FoundGpu& b) {
    return p2p_is(false, a, b) && a.name == b.name && !a.partitioned && !b.partitioned &&
           (a.socket == b.socket || nvlinked(a, b));
  };
  const auto faulty = gpus_with_peer(system, [&](const FoundGpu& a, const FoundGpu& b) {
    const bool due = nvlinked(a, b) || (!is_geforce(a) && system.platform == Platform::bare_metal);
    return lacks(a, b) && due && system.platform != Platform::wsl;
  });
  if (!faulty.empty()) {
    outcome.show(
        "fast-path-off",
        fmt::format("The driver refuses direct transfers (P2P) between {}, which such GPUs "
                    "should have. Their traffic goes through RAM.",
                    gpus_text(faulty)),
        "`nvidia-smi topo -p2p r` gives the reason. Update the driver, turn on Above 4G "
        "Decoding and turn off ACS in the BIOS, or tell the provider.");
  } else if (const auto others = gpus_with_peer(system, lacks); !others.empty()) {
    outcome.applies = false;
    outcome.notes.push_back(fmt::format(
        "{} have no direct transfers (P2P) over PCIe, so that traffic goes through RAM. That is "
        "normal {}.",
        gpus_text(others),
        std::ranges::any_of(system.gpus, is_geforce) ? "for GeForce cards"
                                                     : "in a virtual machine"));
  }
  return outcome;
}

CheckOutcome check_nvlinks(const Patient& patient) {
  const std::vector<FoundGpu>& gpus = patient.system.gpus;
  if (one_gpu_job(patient)) return {.applies = false};
  CheckOutcome outcome{.unchecked = why_gpus_unknown(patient.system), .applies = false};
  if (!outcome.unchecked.empty()) return outcome;
  if (patient.models.empty()) return {.unchecked = "the driver does not describe every GPU"};

  std::vector<int> unbridged;
  for (std::size_t at = 0; at < gpus.size(); ++at) {
    const FoundGpu& gpu = gpus[at];
    const Gpu& model = patient.models[at];
    const std::size_t up = gpu.nvlinks.size();
    if (gpu.partitioned || model.nvlink == NvlinkKind::none) continue;
    outcome.applies |= up > 0;
    std::size_t best = 0;
    for (const FoundGpu& other : gpus) {
      if (other.name == gpu.name) best = std::max(best, other.nvlinks.size());
    }
    if (model.nvlink == NvlinkKind::pairs) {
      if (up == 0) unbridged.push_back(gpu.index);
      if (up == 0 || up >= links_of_all_bridges(gpu, model)) continue;
      outcome.show("nvlink-down",
                   fmt::format("Only {} of the {} NVLinks of GPU {} are up.", up,
                               links_of_all_bridges(gpu, model), gpu.index),
                   "With the power off, reseat the bridge. An A100 or H100 card takes three.");
    } else if (up == 0 ? best > 0 || gpu.name.find("SXM") != std::string::npos ||
                             (gpu.nvlinks_down > 0 && gpu.name.find("NVL") == std::string::npos)
                       // A part of a mesh has links that lead nowhere.
                       : up < best && (model.nvlink == NvlinkKind::nvswitch || gpus.size() == 8)) {
      outcome.show("nvlink-down",
                   up == 0
                       ? fmt::format("GPU {} is made for an NVLink board, but none of its links "
                                     "is up: its traffic goes over PCIe.",
                                     gpu.index)
                       : fmt::format("GPU {} has {} NVLinks up, where its like have {}.", gpu.index,
                                     up, best),
                   "On a board with NVSwitches, see that the service nvidia-fabricmanager runs. "
                   "Then reboot, or tell the provider.");
    }
  }

  // A bridge that is wholly down looks just like none.
  if (unbridged.size() < 2) return outcome;
  const auto* stated = patient.job ? &patient.job->cluster.nvlink : nullptr;
  const bool expected = stated && stated->stated() && (*stated)->kind == NvlinkKind::pairs &&
                        ((*stated)->bridges.empty() ||
                         2 * (*stated)->bridges.size() > gpus.size() - unbridged.size());
  const std::string fact = fmt::format("No NVLink is up on {}", gpus_text(unbridged));
  const char* const fix = "With the power off, reseat the bridge on both cards.";
  if (expected) {
    outcome.show("nvlink-down", fact + ", though the job counts on bridges.", fix);
  } else if (unbridged.size() < gpus.size() && outcome.applies) {
    outcome.suspect("nvlink-down",
                    fact +
                        ", though the others are bridged. Either a bridge is down or none is "
                        "fitted, and PCIe then sets the pace for all.",
                    fix, look_at_nvlinks);
  } else {
    outcome.notes.push_back(fact +
                            ". That is normal without a bridge; if one is fitted, it is down.");
  }
  return outcome;
}

}  // namespace stepsim::calibrate
