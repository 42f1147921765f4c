#include <fmt/format.h>

#include "planner/diagnosis/causes/causes.hpp"

namespace stepsim::planner::diagnosis {
namespace {

/// `switched_off` is the line in which NCCL reports a variable that turns the fast path off.
Finding slow_path(const Sighting& transport, std::string_view meaning, const Sighting* switched_off,
                  std::string_view variable, std::string_view otherwise, std::string check) {
  Finding finding{.cause = "fast-path-off",
                  .evidence = fmt::format("{}: {}.", quoted(transport), meaning),
                  .fix = fmt::format("Unset {}.", variable),
                  .check = std::move(check)};
  if (switched_off) {
    finding.evidence +=
        fmt::format(" And {}, which rules the faster path out.", quoted(*switched_off));
  } else {
    finding.evidence += fmt::format(" {}", otherwise);
    finding.fix = fmt::format("Unset {}, and give the job's container the devices.", variable);
    finding.certainty = Certainty::suspected;
  }
  return finding;
}

}  // namespace

std::vector<Finding> transport_findings(const Symptoms& log, const Subject* job,
                                        std::vector<std::string>& notes) {
  const Sighting* const rdma = log.find(Symptom::via_rdma);
  const Sighting* const peers = log.find(Symptom::via_peer_access);
  const Sighting* const host = log.find(Symptom::via_host_memory);
  const Sighting* sockets = log.find(Symptom::via_sockets);
  // NCCL picks a network on one node too, where no channel uses it.
  if (!sockets && !rdma && !peers && !host) sockets = log.find(Symptom::sockets_chosen);

  if (rdma && !sockets)
    notes.emplace_back("NCCL's log shows RDMA between the nodes, as it should be.");
  if (peers) {
    notes.emplace_back(
        host ? "NCCL's log shows that some GPUs reach each other directly, and others through host "
               "memory."
             : "NCCL's log shows that the GPUs reach each other directly, as they should.");
  }
  std::vector<Finding> findings;
  if (job) {  // Its scenario says what the hardware has, and has been corrected by the log.
    if (sockets && *job->cluster().nodes > 1)
      notes.emplace_back(
          "NCCL's log shows TCP sockets between the nodes, and so they were simulated.");
    if (host && !peers)
      notes.emplace_back(
          "NCCL's log shows that the GPUs talk through host memory, and so they were simulated.");
    return findings;
  }
  if (sockets) {
    findings.push_back(
        slow_path(*sockets, "between nodes, NCCL uses TCP sockets and not RDMA",
                  log.find(Symptom::rdma_disabled), "NCCL_IB_DISABLE",
                  fmt::format("{}On plain Ethernet that is normal, and the link's speed decides "
                              "(iperf3 measures it). With InfiniBand or RoCE it is a fault.",
                              log.find(Symptom::no_rdma_device) ? "It found no RDMA device. " : ""),
                  "ibv_devinfo"));
  }
  if (host && !peers) {
    findings.push_back(slow_path(*host, "the GPUs talk through host memory and not directly",
                                 log.find(Symptom::peer_access_disabled), "NCCL_P2P_DISABLE",
                                 "For GeForce cards without a bridge that is normal. For cards "
                                 "with NVLink or peer access it is a fault.",
                                 "nvidia-smi topo -m; nvidia-smi topo -p2p r"));
  }
  return findings;
}

}  // namespace stepsim::planner::diagnosis
