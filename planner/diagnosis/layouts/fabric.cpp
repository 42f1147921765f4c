// A network that gives less than its NICs could.

#include <fmt/format.h>

#include "planner/diagnosis/causes/causes.hpp"

namespace stepsim::planner::diagnosis {
namespace {

void add_oversubscription(const Subject& job, Leads& leads) {
  const Network& network = job.cluster().network;
  if (network.oversubscription.value_or(1) <= 1) return;
  Lead lead{
      "oversubscribed-fabric", Weight::waste,
      fmt::format(
          "The uplinks of a leaf switch carry 1/{:g} of what its NICs can send{}. "
          "Each GPU waits {} of the step for the network.",
          *network.oversubscription,
          network.scattered == true ? ", and the job's nodes are scattered over the leaves" : "",
          share_text(job.idle_share(Cause::network)))};
  if (network.scattered == true) {
    Scenario together = job.stated();
    together.cluster.network.scattered = false;
    lead.offer(fastest(job, {together}),
               "Ask for nodes that share leaf switches (Slurm: --switches), and number the ranks "
               "in that order.");
  }
  Scenario wide = job.stated();
  wide.cluster.network.oversubscription = 1;
  lead.offer(fastest(job, {wide}), "Run on a fabric that does not block.", Price::hardware);
  leads.push_back(std::move(lead));
}

void add_slow_link(const Subject& job, Leads& leads) {
  const Setting<double>& share = job.cluster().network.slow_link;
  if (share.value_or(1) >= 1) return;
  Scenario mended = job.stated();
  mended.cluster.network.slow_link = Setting<double>{};
  Lead lead{
      "slow-link", Weight::waste,
      fmt::format("One NIC runs at {} of the others' speed, and sets the pace of every "
                  "collective that crosses it. Each GPU waits {} of the step for the network.",
                  share_text(*share), share_text(job.idle_share(Cause::network)))};
  lead.offer(fastest(job, {mended}),
             "Mend that link, or run without its node (Slurm: --exclude). `ibstat` shows each "
             "port's rate.",
             Price::hardware);
  leads.push_back(std::move(lead));
}

}  // namespace

void add_fabric_leads(const Subject& job, Leads& leads) {
  if (*job.cluster().nodes == 1) return;
  add_oversubscription(job, leads);
  add_slow_link(job, leads);
}

}  // namespace stepsim::planner::diagnosis
