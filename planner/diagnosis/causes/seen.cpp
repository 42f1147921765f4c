#include <cmath>

#include "estimate/suspects.hpp"
#include "planner/diagnosis/causes/causes.hpp"
#include "sim/simulate.hpp"

namespace stepsim::planner::diagnosis {
namespace {

/// Whether a bar showed as many steps as one rank would need for all the samples.
bool steps_show_no_sharding(const Result& result, const Facts& facts) {
  const Data& data = result.scenario.data;
  if (!data.samples.has_value() || is_one_process(result.scenario.training)) return false;
  for (const JobObservation& seen : facts.job_observations) {
    if (!seen.changes.empty() || seen.figure == JobFigure::preprocess_rate) continue;
    const bool of_run = seen.figure == JobFigure::total_steps;
    if (of_run && (!data.epochs.stated() || result.scenario.training.max_steps.has_value()))
      continue;
    const double steps =
        std::ceil(*data.samples / result.global_batch) * (of_run ? *data.epochs : 1);
    if (estimate::is_about(seen.value / steps, replicas(result))) return true;
  }
  return false;
}

}  // namespace

void apply_what_was_seen(Scenario& scenario, Facts& facts, const Knowledge& knowledge) {
  const Result result = sim::simulate(scenario, knowledge.parameters);
  const Cluster& cluster = result.scenario.cluster;
  const Symptoms& log = facts.symptoms;
  const bool through_host = log.find(Symptom::via_host_memory) &&
                            !log.find(Symptom::via_peer_access) && *cluster.gpus_per_node > 1 &&
                            (cluster.p2p == true || cluster.nvlink != Nvlink{});
  const bool over_sockets = log.find(Symptom::via_sockets) && !log.find(Symptom::via_rdma) &&
                            *cluster.nodes > 1 && cluster.network.kind != NetworkKind::ethernet;
  const bool unsharded = steps_show_no_sharding(result, facts);
  if (through_host) facts.cluster_without["SHM"] = scenario.cluster;
  if (over_sockets) facts.cluster_without["NET/Socket"] = scenario.cluster;

  const auto correct = [&](Scenario& run) {
    if (through_host) {
      run.cluster.nvlink = Nvlink{};
      run.cluster.p2p = false;
    }
    if (over_sockets) {
      run.cluster.network.kind = NetworkKind::ethernet;
      run.cluster.network.gpudirect = Setting<bool>{};
    }
    if (unsharded) run.data.sharded = false;
  };
  for (Observation& observation : facts.observations) {
    if (changes_between(observation.scenario, scenario).empty()) correct(observation.scenario);
  }
  correct(scenario);
}

}  // namespace stepsim::planner::diagnosis
