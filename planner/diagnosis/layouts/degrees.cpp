// Degrees that are larger than the links or the memory call for.

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "core/quantity_text.hpp"
#include "planner/diagnosis/causes/causes.hpp"
#include "planner/diagnosis/layouts/resplit.hpp"

namespace stepsim::planner::diagnosis {
namespace {

/// Below this share of the step, an exchange is what its degree costs.
constexpr double least_exchange = 0.05;

/// The job with a smaller `degree` that `suits`. The GPUs that this frees become replicas, and
/// with `or_stages` also stages, which hold the memory where it is.
std::vector<Scenario> with_less(const Subject& job, int Degrees::*degree, bool or_stages,
                                const auto& suits) {
  const Degrees old = degrees_of(job.training());
  std::vector<Scenario> scenarios;
  const auto add = [&](const Degrees& degrees) {
    const std::vector<Scenario> more = with_degrees(job, degrees);
    scenarios.insert(scenarios.end(), more.begin(), more.end());
    // Fewer tensor-parallel GPUs may have room only if they split the sequence too.
    if (degrees.tensor == old.tensor || degrees.tensor == 1 ||
        job.training().sequence_parallel == true || !has_degrees(*job.training().framework))
      return;
    for (const Scenario& each : more)
      scenarios.emplace_back(each).training.sequence_parallel = true;
  };
  for (int factor = 2; factor <= old.*degree; ++factor) {
    Degrees less = old;
    less.*degree /= factor;
    if (old.*degree % factor != 0 || !suits(less.*degree)) continue;
    add(less);
    less.stages *= factor;
    if (or_stages && has_degrees(*job.training().framework)) add(less);
  }
  return scenarios;
}

void offer_fastest_split(const Subject& job, const std::vector<Scenario>& candidates, Lead& lead) {
  std::optional<Variant> best = fastest(job, candidates);
  if (!best) best = fastest_made_to_fit(job, candidates);
  if (!best) return;
  std::string fix = resplit_text(job, *best);
  lead.offer(std::move(best), std::move(fix));
}

/// The most neighbouring GPUs that all reach each other over NVLink.
int nvlink_group(const Cluster& cluster) {
  const NvlinkKind kind = cluster.nvlink.value_or({}).kind;
  if (kind == NvlinkKind::none) return 1;
  return kind == NvlinkKind::pairs ? 2 : *cluster.gpus_per_node;
}

void add_slow_tensor_link(const Subject& job, Leads& leads) {
  const Cluster& cluster = job.cluster();
  const int tensor = degrees_of(job.training()).tensor;
  const double share = job.result().exchanges.tensor / job.result().step_time;
  const bool crosses = leaves_the_node(cluster, tensor);
  if (share < least_exchange || (!crosses && tensor <= nvlink_group(cluster))) return;
  Lead lead{
      crosses ? "tensor-across-nodes" : "tensor-over-pcie", Weight::waste,
      fmt::format("Tensor parallelism joins {} GPUs, {}. They exchange activations four times in "
                  "every layer and pass, and wait for that {} of the step.",
                  tensor,
                  crosses ? fmt::format("and a node has {}, so it runs over the network",
                                        *cluster.gpus_per_node)
                          : "which reach each other only over PCIe",
                  share_text(share))};
  const auto stays = [&](int less) { return !leaves_the_node(cluster, less); };
  offer_fastest_split(job, with_less(job, &Degrees::tensor, true, stays), lead);
  leads.push_back(std::move(lead));
}

void add_distant_experts(const Subject& job, Leads& leads) {
  const Cluster& cluster = job.cluster();
  const int expert = degrees_of(job.training()).expert;
  const int parts = job.training().expert_tensor_parallel.value_or(1);
  const double share = job.result().exchanges.expert / job.result().step_time;
  if (share < least_exchange || !leaves_the_node(cluster, expert * parts)) return;
  Lead lead{"experts-across-nodes", Weight::waste,
            fmt::format("The experts are spread over {} GPUs, and a node has {}. In every layer "
                        "the tokens cross the network to their experts and back, which takes {} of "
                        "the step.",
                        expert * parts, *cluster.gpus_per_node, share_text(share))};
  if (!leaves_the_node(cluster, expert)) {
    Scenario whole = job.stated();
    whole.training.expert_tensor_parallel = 1;
    if (degrees_of(job.training()).tensor > 1) whole.training.sequence_parallel = true;
    lead.offer(fastest(job, {whole}),
               "Keep each expert whole on one GPU, so that a group of them fits in a node.");
  }
  offer_fastest_split(job, with_less(job, &Degrees::expert, true, [](int) { return true; }), lead);
  leads.push_back(std::move(lead));
}

void add_needless_degrees(const Subject& job, Leads& leads) {
  std::vector<Scenario> candidates;
  for (const auto degree :
       {&Degrees::tensor, &Degrees::stages, &Degrees::context, &Degrees::expert}) {
    const std::vector<Scenario> more = with_less(job, degree, false, [](int) { return true; });
    candidates.insert(candidates.end(), more.begin(), more.end());
  }
  const std::vector<Scenario> whole = with_degrees(job, {});
  candidates.insert(candidates.end(), whole.begin(), whole.end());
  auto best = fastest(job, candidates);
  if (!best) return;

  const Result& result = job.result();
  const auto& [tensor, context, expert] = result.exchanges;
  Lead lead{"needless-model-parallelism", Weight::waste,
            fmt::format("The job runs as {}, which saves memory that it can do without: it needs "
                        "{} of the GPU's {}. Exchanges inside layers and the pipeline's bubble "
                        "take {} of the step.",
                        degrees_text(result), text_of(result.memory.needed),
                        text_of(result.memory.capacity),
                        share_text((tensor + context + expert + result.breakdown[Cause::bubble]) /
                                   result.step_time))};
  std::string fix = resplit_text(job, *best);
  lead.offer(std::move(best), std::move(fix));
  leads.push_back(std::move(lead));
}

void add_whole_sequences(const Subject& job, Leads& leads) {
  const Training& training = job.training();
  if (training.sequence_parallel != false || degrees_of(training).tensor == 1 ||
      !has_degrees(*training.framework))
    return;
  Scenario split = job.stated();
  split.training.sequence_parallel = true;
  std::vector<Scenario> candidates{split};
  if (training.framework == Framework::megatron && degrees_of(training).expert == 1 &&
      job.cluster().nvlink.value_or({}).kind == NvlinkKind::nvswitch &&
      !leaves_the_node(job.cluster(), *training.tensor_parallel))
    candidates.emplace_back(split).training.overlap_tensor_comm = true;
  // Less recomputation counts only where it is sequence parallelism that makes the room.
  for (const Checkpointing lighter : lighter_checkpointings(training)) {
    Scenario whole = job.stated();
    whole.training.checkpointing = lighter;
    if (!fastest(job, {whole})) candidates.emplace_back(split).training.checkpointing = lighter;
  }
  auto best = fastest(job, candidates);
  if (!best) return;

  const Training& changed = best->result.scenario.training;
  Lead lead{"no-sequence-parallelism", Weight::waste,
            fmt::format("Each of the {} tensor-parallel GPUs runs norms and dropout on all tokens, "
                        "and keeps their activations: it holds {} of activations in all.",
                        *training.tensor_parallel, text_of(job.result().memory.activations))};
  std::string fix = "Turn on sequence parallelism";
  if (changed.overlap_tensor_comm == true) fix += ", and overlap its traffic with the products";
  if (changed.checkpointing != *training.checkpointing) {
    fix += changed.checkpointing->selective ? ", which makes room for selective recomputation"
                                            : ", which makes room to drop recomputation";
  }
  fix += ". " + room_text(*best);
  lead.offer(std::move(best), std::move(fix));
  leads.push_back(std::move(lead));
}

}  // namespace

void add_degree_leads(const Subject& job, Leads& leads) {
  if (!splits_model(job.training())) return;
  const std::size_t before = leads.size();
  add_slow_tensor_link(job, leads);
  add_distant_experts(job, leads);
  // Those two already say what a smaller degree gains.
  const auto is_told = [&](const Lead& lead) { return !worthwhile_ways(job, lead).empty(); };
  if (std::ranges::none_of(std::span(leads).subspan(before), is_told))
    add_needless_degrees(job, leads);
  add_whole_sequences(job, leads);
}

}  // namespace stepsim::planner::diagnosis
