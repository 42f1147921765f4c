#include "topology/checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "core/error.hpp"
#include "topology/node.hpp"

namespace stepsim::topology {
namespace {

constexpr int most_gpus = 1'000'000;
constexpr int most_per_node = 128;  // The largest NVLink domains hold 72.
constexpr int most_in_mesh = 8;

void check_count(const char* key, const Setting<int>& count, int most, const char* fix) {
  if (!count.stated() || (*count >= 1 && *count <= most)) return;
  throw InputError(key, fmt::format("{} is not between 1 and {}", *count, most), fix);
}

template <class Unit>
void check_positive(const char* key, const Setting<Quantity<Unit>>& amount) {
  if (!amount.stated() || (amount->value() > 0 && std::isfinite(amount->value()))) return;
  throw InputError(key, "must be more than zero", "give the real figure, or leave the key out");
}

void check_length(const char* key, std::size_t length, int gpus) {
  if (length == 1 || std::cmp_equal(length, gpus)) return;
  throw InputError(key,
                   fmt::format("the list has {} entries, but a node has {} GPU{}", length, gpus,
                               gpus == 1 ? "" : "s"),
                   "give one value for all, or one for each of cluster.gpus_per_node");
}

void check_counts(const Cluster& cluster) {
  const int gpus = *cluster.gpus_per_node;
  if (gpus < 1 || gpus > most_per_node) {
    throw InputError("cluster.gpus_per_node",
                     fmt::format("{} is not between 1 and {}", gpus, most_per_node),
                     "give the GPUs of one machine here, and the machines in cluster.nodes");
  }
  check_count("cluster.nodes", cluster.nodes, most_gpus, "give the number of machines");
  if (const std::int64_t all = std::int64_t{gpus} * *cluster.nodes; all > most_gpus) {
    throw InputError("cluster.nodes", fmt::format("{} GPUs are more than a million", all),
                     "give the number of machines, not of GPUs");
  }
  check_count("cluster.sockets", cluster.sockets, most_per_node, "give the CPUs of one machine");
  check_count("cluster.gpus_per_pcie_switch", cluster.gpus_per_pcie_switch, most_per_node,
              "give 1 where each GPU has lanes of its own");
  check_count("cluster.cpu_cores", cluster.cpu_cores, 100'000, "give the cores of one machine");
  check_count("cluster.network.nics_per_node", cluster.network.nics_per_node, most_per_node,
              "give the network ports of one machine");
  check_length("cluster.gpu", cluster.gpu->size(), gpus);
}

void check_amounts(const Cluster& cluster) {
  check_positive("cluster.ram", cluster.ram);
  check_positive("cluster.ram_speed", cluster.ram_speed);
  check_positive("cluster.nvme_speed", cluster.nvme_speed);
  check_positive("cluster.power_limit", cluster.power_limit);
  check_positive("cluster.gpu_memory", cluster.gpu_memory);
  check_positive("cluster.network.speed", cluster.network.speed);
  if (cluster.network.latency.stated() && cluster.network.latency->value() < 0) {
    throw InputError("cluster.network.latency", "cannot be negative",
                     "give half of the time that ping reports");
  }
  const Bytes memory = cluster.gpu_memory.stated()
                           ? *cluster.gpu_memory
                           : std::ranges::min_element(*cluster.gpu, {}, &Gpu::memory)->memory;
  const Bytes in_use = cluster.gpu_memory_in_use.value_or({});
  if (in_use.value() < 0 || in_use >= memory) {
    throw InputError(
        "cluster.gpu_memory_in_use",
        fmt::format("{:.4g} GiB is not within the GPU's {:.4g} GiB", in_use / gib, memory / gib),
        "give what nvidia-smi shows as used before the job starts");
  }
}

void check_slots(const Cluster& cluster) {
  if (!cluster.pcie.stated()) return;
  check_length("cluster.pcie", cluster.pcie->size(), *cluster.gpus_per_node);
  for (const auto& [generation, lanes] : *cluster.pcie) {
    if (generation >= 1 && generation <= 6 && lanes >= 1 && lanes <= 16 &&
        std::has_single_bit(static_cast<unsigned>(lanes))) {
      continue;
    }
    throw InputError("cluster.pcie", fmt::format("there is no {}.0x{} slot", generation, lanes),
                     "give a generation from 1.0 to 6.0 and 1, 2, 4, 8 or 16 lanes, as in 4.0x16");
  }
}

void check_connector(const Gpu& gpu) {
  if (gpu.nvlink != NvlinkKind::none && gpu.nvlink_speed.value() > 0) return;
  throw InputError("cluster.nvlink", fmt::format("the {} has no NVLink connector", gpu.name),
                   "use nvlink: none, or a GPU that has one, such as the rtx-3090 or rtx-a6000");
}

void check_bridges(const Cluster& cluster) {
  const int gpus = *cluster.gpus_per_node;
  if (gpus == 1) check_connector(cluster.gpu_at(0));
  std::vector<bool> bridged(gpus);
  for (const auto& [a, b] : bridges(*cluster.nvlink, gpus)) {
    for (const int gpu : {a, b}) {
      if (gpu < 0 || gpu >= gpus) {
        throw InputError("cluster.nvlink", fmt::format("there is no GPU {} to bridge", gpu),
                         fmt::format("GPUs count from 0, and cluster.gpus_per_node is {}", gpus));
      }
      if (bridged[gpu]) {
        throw InputError("cluster.nvlink", fmt::format("GPU {} is bridged twice", gpu),
                         "a bridge joins one pair: name each GPU once, as in [[0,1],[2,3]]");
      }
      bridged[gpu] = true;
      check_connector(cluster.gpu_at(gpu));
    }
    if (cluster.gpu_at(a) != cluster.gpu_at(b)) {
      throw InputError("cluster.nvlink",
                       fmt::format("no bridge joins GPU {} ({}) to GPU {} ({})", a,
                                   cluster.gpu_at(a).name, b, cluster.gpu_at(b).name),
                       "list only pairs of like GPUs, as in [[0,1]]");
    }
  }
}

void check_board(const Cluster& cluster) {
  for (const Gpu& gpu : *cluster.gpu) {
    check_connector(gpu);
    if (gpu.nvlink != NvlinkKind::pairs) continue;
    throw InputError("cluster.nvlink",
                     fmt::format("the {} takes only a bridge, which joins one pair", gpu.name),
                     "use nvlink: pairs");
  }
  if (!gpus_alike(cluster)) {
    throw InputError("cluster.nvlink", "the GPUs of an NVLink board are all of one kind",
                     "use nvlink: none, or name one GPU");
  }
  if (cluster.nvlink->kind == NvlinkKind::mesh && *cluster.gpus_per_node > most_in_mesh) {
    throw InputError("cluster.nvlink", fmt::format("a mesh joins at most {} GPUs", most_in_mesh),
                     "use nvlink: switch, or spread the GPUs over cluster.nodes");
  }
}

void check_network(const Network& network) {
  if (!network.kind.stated() || !network.gpudirect.stated()) return;
  if (network.kind == NetworkKind::ethernet && *network.gpudirect) {
    throw InputError("cluster.network.gpudirect", "TCP over ethernet goes through host memory",
                     "use kind: roce for RDMA over Ethernet, or gpudirect: false");
  }
}

}  // namespace

bool gpus_alike(const Cluster& cluster) {
  return std::ranges::adjacent_find(*cluster.gpu, std::not_equal_to{}) == cluster.gpu->end();
}

void check(const Cluster& cluster) {
  check_counts(cluster);
  check_amounts(cluster);
  check_slots(cluster);
  check_network(cluster.network);
  if (!cluster.nvlink.stated() || cluster.nvlink->kind == NvlinkKind::none) return;
  if (cluster.nvlink->kind == NvlinkKind::pairs) {
    check_bridges(cluster);
  } else {
    check_board(cluster);
  }
}

void remark(const Cluster& cluster, std::vector<std::string>& notes) {
  const auto note = [&](std::string text) {
    if (std::ranges::find(notes, text) == notes.end()) notes.push_back(std::move(text));
  };
  const int gpus = *cluster.gpus_per_node;
  if (*cluster.sockets > gpus) {
    note(fmt::format("The job's GPUs sit on {} of the {} sockets, and use only their memory.", gpus,
                     *cluster.sockets));
  }
  if (cluster.gpus_per_pcie_switch.value_or(1) > gpus) {
    note(fmt::format("The job uses {} of a PCIe switch's {} slots; the rest are taken to be idle.",
                     gpus, *cluster.gpus_per_pcie_switch));
  }
  const Gpu& first = cluster.gpu_at(0);
  if (gpus > 8 && first.architecture > Architecture::volta) {
    note(
        fmt::format("All {} GPUs are taken to be in one machine, though few hold more than 8. For "
                    "several, use cluster.nodes (--nodes).",
                    gpus));
  }
  const Network& network = cluster.network;
  if (gpus > 1 && first.nvlink > NvlinkKind::pairs && network.speed.stated() &&
      network.nics_per_node.assumed() && network.kind != NetworkKind::ethernet) {
    note(
        "network.speed is that of one NIC, and only one a node is assumed. A DGX has one for each "
        "GPU: state network.nics_per_node.");
  }
  const auto geforce = std::ranges::find(*cluster.gpu, Market::geforce, &Gpu::market);
  if (geforce != cluster.gpu->end()) {
    if (gpus > 1 && *cluster.p2p) {
      note(fmt::format("P2P over PCIe needs a patched driver on the {}.", geforce->name));
    }
    if (*cluster.nodes > 1 && *cluster.network.gpudirect) {
      note(fmt::format("NVIDIA's driver does not offer GPUDirect on the {}.", geforce->name));
    }
  }
  if (gpus > 1 && cluster.nvlink->kind == NvlinkKind::pairs &&
      cluster.gpu_at(0).nvlink > NvlinkKind::pairs) {
    note(fmt::format("The {} takes no bridge; each pair is given all of its NVLinks.",
                     cluster.gpu_at(0).name));
  }
}

}  // namespace stepsim::topology
