#include <fmt/format.h>

#include "core/quantity_text.hpp"
#include "planner/diagnosis/causes/causes.hpp"

namespace stepsim::planner::diagnosis {
namespace {

bool is_about_network(std::string_view variable) {
  return variable.find("_IB_") != std::string_view::npos ||
         variable.find("_NET") != std::string_view::npos;
}

/// The job with that part of `cluster` which the variable hides.
Scenario restored(Scenario scenario, const Cluster& cluster, bool network) {
  if (network) {
    scenario.cluster.network = cluster.network;
  } else {
    scenario.cluster.nvlink = cluster.nvlink;
    scenario.cluster.p2p = cluster.p2p;
  }
  return scenario;
}

std::string cost_text(const Subject& job, bool network) {
  const Cause link = network ? Cause::network : Cause::pcie;
  return fmt::format("{}. Each GPU moves {} a step that way, and waits for it {} of the time.",
                     network ? "the nodes talk over TCP sockets, not over RDMA"
                             : "the GPUs talk through host memory, not directly",
                     text_of(job.result().traffic[link]), share_text(job.idle_share(link)));
}

/// `cluster_without` also holds what NCCL's log showed to be off, under the name of its transport.
void add_hidden_path(const Subject& job, const std::string& name, const Cluster& cluster,
                     Leads& leads) {
  const bool in_log = !name.starts_with("NCCL_");
  const bool network = in_log ? name == "NET/Socket" : is_about_network(name);
  const std::optional<std::string> source =
      in_log ? quoted(*job.facts().symptoms.find(network ? Symptom::via_sockets
                                                         : Symptom::via_host_memory))
             : job.setting_of(name);
  if (!source) return;
  Lead lead{"fast-path-off", Weight::waste,
            fmt::format("{}, so {}", *source, cost_text(job, network))};
  // The variable is often set where there is no such network, and then hides nothing.
  if (network && !cluster.network.kind.stated()) {
    lead.evidence += " That the nodes have InfiniBand is assumed from their GPUs.";
    lead.check = "ibv_devinfo";
  }
  std::string fix = fmt::format("Unset {}.", name);
  if (in_log) {
    fix = network ? "Unset NCCL_IB_DISABLE, and give the job the RDMA devices and libibverbs."
                  : "Unset NCCL_P2P_DISABLE, and let one container see all the GPUs.";
  }
  if (!network) fix += " If the job then hangs, run `stepsim doctor`: ACS or the IOMMU is on.";
  lead.offer(fastest(job, {restored(job.stated(), cluster, network)}), std::move(fix));
  if (!in_log && !lead.ways.empty()) lead.ways[0].file_changes = {{"environment." + name, "null"}};
  leads.push_back(std::move(lead));
}

/// The scenario itself says that GPUs which are built to reach each other do not.
void add_missing_path(const Subject& job, Leads& leads) {
  const Cluster& cluster = job.cluster();
  const Gpu& gpu = cluster.gpu_at(0);
  if (*cluster.gpus_per_node == 1 || cluster.nvlink != Nvlink{}) return;
  Scenario scenario = restored(job.stated(), Cluster{}, false);
  const std::optional<Result> usual = job.simulate(scenario);
  if (!usual) return;
  const Cluster& as_built = usual->scenario.cluster;
  const bool has_nvlink = as_built.nvlink != Nvlink{};
  if (!has_nvlink && as_built.p2p == *cluster.p2p) return;

  scenario.cluster.nvlink = *as_built.nvlink;
  scenario.cluster.p2p = *as_built.p2p;
  Lead lead{"fast-path-off", Weight::waste,
            fmt::format("{} GPUs {}, but here they do not. Each moves {} a step over PCIe, and "
                        "waits for it {} of the time.",
                        gpu.name,
                        has_nvlink ? "usually talk over NVLink" : "can reach each other over PCIe",
                        text_of(job.result().traffic[Cause::pcie]),
                        share_text(job.idle_share(Cause::pcie)))};
  lead.offer(fastest(job, {scenario}),
             fmt::format("Unset NCCL_P2P_DISABLE. If {}, the machine is set up wrongly: run "
                         "`stepsim doctor`, and tell its provider.",
                         has_nvlink ? "`nvidia-smi topo -m` shows PHB or SYS in place of NV#"
                                    : "`nvidia-smi topo -p2p r` does not show OK"));
  leads.push_back(std::move(lead));
}

}  // namespace

void add_fast_path_leads(const Subject& job, Leads& leads) {
  if (job.cluster().gpus() == 1) return;
  bool peers_hidden = false;
  for (const auto& [name, cluster] : job.facts().cluster_without) {
    add_hidden_path(job, name, cluster, leads);
    peers_hidden = peers_hidden || (name != "NET/Socket" && !is_about_network(name));
  }
  if (!peers_hidden) add_missing_path(job, leads);
}

}  // namespace stepsim::planner::diagnosis
