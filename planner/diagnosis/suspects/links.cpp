#include <fmt/format.h>

#include <algorithm>

#include "core/quantity_text.hpp"
#include "estimate/suspects.hpp"
#include "planner/diagnosis/suspects/gap.hpp"

namespace stepsim::planner::diagnosis {
namespace {

using Suspects = std::vector<Suspect>;

void add_network(const Gap& gap, Suspects& suspects) {
  const Cluster& cluster = gap.job().cluster();
  if (*cluster.nodes == 1) return;
  const Network& network = cluster.network;
  const auto at_speed = [](NetworkKind kind, int nics) {
    return [kind, nics](double speed) -> Edit {
      return [=](Scenario& scenario) {
        Network& edited = scenario.cluster.network;
        edited.kind = kind;
        edited.speed = BytesPerSecond{speed};
        edited.nics_per_node = nics;
        if (kind == NetworkKind::ethernet) edited.gpudirect = Setting<bool>{};
      };
    };
  };
  const Range<double> speeds{1e6, network.speed->value()};
  if (network.kind != NetworkKind::ethernet) {
    const auto over_sockets = at_speed(NetworkKind::ethernet, 1);
    Suspect suspect{"fast-path-off",
                    "If NCCL has fallen back from RDMA to TCP sockets (NET/Socket in its log)",
                    "NCCL_DEBUG=INFO bash YOUR_SCRIPT 2>&1 | grep -m 5 'NET/'",
                    "Unset NCCL_IB_DISABLE, and give the job the RDMA devices and libibverbs.",
                    over_sockets(speeds.high)};
    if (const std::optional<double> speed = gap.solve(speeds, over_sockets)) {
      suspect.evidence +=
          fmt::format(", a port of {} would account for it.", bits_text(BytesPerSecond{*speed}));
      suspect.edit = over_sockets(*speed);
      suspects.push_back(std::move(suspect));
    } else {
      add_if_it_accounts(gap, std::move(suspect), suspects);
    }
  }
  const auto slower = at_speed(*network.kind, *network.nics_per_node);
  if (const std::optional<double> speed = gap.solve(speeds, slower)) {
    suspects.push_back(
        {"slow-network",
         fmt::format("A network that carries {} ({}) in place of {} would account for it.",
                     bits_text(BytesPerSecond{*speed}), text_of(BytesPerSecond{*speed}),
                     bits_text(*network.speed)),
         "iperf3 -c OTHER_NODE", "Point NCCL_SOCKET_IFNAME at the fast interface, or use one node.",
         slower(*speed)});
  }
}

void add_peer_access(const Gap& gap, Suspects& suspects) {
  const Cluster& cluster = gap.job().cluster();
  if (*cluster.gpus_per_node == 1) return;
  const bool has_nvlink = cluster.nvlink != Nvlink{};
  if (!has_nvlink && cluster.p2p == false) return;
  Suspect suspect{"fast-path-off",
                  fmt::format("If the GPUs talk through host memory, not {}",
                              has_nvlink ? "over NVLink" : "directly"),
                  "stepsim doctor",
                  "Unset NCCL_P2P_DISABLE, or have the machine's provider restore the links.",
                  [](Scenario& scenario) {
                    scenario.cluster.nvlink = Nvlink{};
                    scenario.cluster.p2p = false;
                  }};
  const std::size_t before = suspects.size();
  add_if_it_accounts(gap, suspect, suspects);
  const auto rate = estimate::implied_rate(gap.job().result(), Cause::nvlink, gap.of_a_step());
  if (suspects.size() > before || !rate) return;
  suspect.evidence = fmt::format(
      "GPUs that talk at only {}, not over NVLink, would account for it.", text_of(*rate));
  suspect.edit = {};
  suspects.push_back(std::move(suspect));
}

std::optional<BytesPerSecond> pcie_rate(const Gap& gap) {
  return estimate::implied_rate(gap.job().result(), Cause::pcie, gap.of_a_step());
}

void add_slot(const Gap& gap, Suspects& suspects) {
  const std::optional<BytesPerSecond> rate = pcie_rate(gap);
  if (!rate) return;
  const std::vector<PcieSlot> slots{{4, 8}, {3, 8}, {3, 4}, {2, 4}, {3, 1}, {2, 1}, {1, 1}};
  std::vector<Edit> edits;
  edits.reserve(slots.size());
  for (const PcieSlot slot : slots)
    edits.emplace_back([slot](Scenario& scenario) { scenario.cluster.pcie = {slot}; });
  const std::size_t nearest = gap.nearest(edits);
  Suspect suspect{
      "slow-slot", fmt::format("PCIe at only {} would account for it.", text_of(*rate)),
      "nvidia-smi --query-gpu=pcie.link.gen.current,pcie.link.width.current --format=csv -l 1",
      "Move the card to a wider slot, or replace its riser."};
  if (const std::optional<std::string> outcome = gap.outcome_of(edits[nearest])) {
    suspect.evidence += fmt::format(" In a {}.0 x{} slot, {}.", slots[nearest].generation,
                                    slots[nearest].lanes, *outcome);
    suspect.edit = edits[nearest];
  }
  suspect.evidence += " Read each card's link width while the job runs.";
  suspects.push_back(std::move(suspect));
}

void add_acs(const Gap& gap, Suspects& suspects) {
  const Cluster& cluster = gap.job().cluster();
  const Result& result = gap.job().result();
  // Copies that ACS or the IOMMU hold up can crawl far below any link's rate.
  constexpr BytesPerSecond slowest = 0.01 * gigabyte_per_second;
  const bool direct_network = *cluster.nodes > 1 && cluster.network.gpudirect == true;
  const Cause link = direct_network ? Cause::network : Cause::pcie;
  const BytesPerSecond rate = result.traffic[link] / (gap.of_a_step() + result.breakdown[link]);
  if (cluster.gpus() == 1 || rate < slowest) return;
  suspects.push_back(
      {"acs-iommu",
       fmt::format("Copies between the GPUs at only {} would account for it. Direct (P2P) copies "
                   "crawl like that where ACS or the IOMMU sends them through the CPU.",
                   text_of(rate)),
       "stepsim doctor", "Turn ACS off, and set the IOMMU to off or pass-through."});
}

void add_bad_gpu(const Gap& gap, Suspects& suspects) {
  const Subject& job = gap.job();
  const int gpus = job.cluster().gpus();
  const auto slowed = [gpus](double share) -> Edit {
    // A run on fewer GPUs may have left the bad one out.
    return [=](Scenario& scenario) {
      if (scenario.cluster.gpus_per_node.value_or(gpus) * *scenario.cluster.nodes >= gpus)
        scenario.cluster.slow_gpu = share;
    };
  };
  Suspect suspect{"bad-gpu", "", "stepsim calibrate --output machine.json",
                  "Leave that card out, or reseat or replace it."};
  if (const std::optional<double> share = gap.solve({0.01, 1}, slowed)) {
    suspect.evidence =
        fmt::format("{} at {} of its speed would account for it: throttled, shared, faulty{}.",
                    gpus > 1 ? "One GPU" : "A GPU", share_text(*share),
                    gpus > 1 ? " or unlike the others" : "");
    suspect.edit = slowed(*share);
  } else if (gpus > 1 && pcie_rate(gap)) {
    suspect.evidence =
        fmt::format("One faulty or unlike card whose link carries only {} would account for it.",
                    text_of(*pcie_rate(gap)));
  } else {
    return;
  }
  suspect.evidence +=
      " 100% use in nvidia-smi proves nothing, since a GPU that waits for another shows it too. "
      "Low power draw is the better sign.";
  suspects.push_back(std::move(suspect));
}

}  // namespace

void add_link_suspects(const Gap& gap, Suspects& suspects) {
  // A narrow slot costs a few times the step at most. Far beyond that, something is broken.
  const bool far_beyond = gap.run().excess() > 5;
  for (const auto add : {add_network, add_peer_access, far_beyond ? add_bad_gpu : add_slot, add_acs,
                         far_beyond ? add_slot : add_bad_gpu})
    add(gap, suspects);
}

}  // namespace stepsim::planner::diagnosis
