#include <fmt/format.h>

#include <algorithm>

#include "core/quantity_text.hpp"
#include "planner/diagnosis/causes/causes.hpp"
#include "planner/diagnosis/solve.hpp"

namespace stepsim::planner::diagnosis {
namespace {

constexpr BytesPerSecond gigabit = gigabyte_per_second / 8;

/// Below this share of the step, the network is what more nodes cost.
constexpr double least_wait = 0.2;

Scenario at_speed(const Subject& job, BytesPerSecond speed) {
  Scenario scenario = job.stated();
  scenario.cluster.network.kind = *job.cluster().network.kind;
  scenario.cluster.network.speed = speed;
  return scenario;
}

/// What more samples a step would do.
std::string batch_text(const Subject& job) {
  const Training& training = job.training();
  if (!gathers_weights(training) && training.strategy != Strategy::zero2) return "";
  int largest = *training.micro_batch;
  for (Scenario larger = job.stated(); largest < 64 * *training.micro_batch;) {
    larger.training.micro_batch = largest + std::max(1, largest / 4);
    if (!fastest(job, {larger})) break;
    largest = *larger.training.micro_batch;
  }
  return fmt::format(
      " More accumulation would not help: {} repeats its traffic in every pass. A larger "
      "micro-batch dilutes it, {}.",
      strategy_text(*training.strategy),
      largest == *training.micro_batch
          ? "but memory has no room for one"
          : fmt::format("and memory has room for about {}, against {} now", largest,
                        *training.micro_batch));
}

/// Slow links are often quoted without saying whether in bits or in bytes.
std::string unit_text(const Subject& job) {
  const BytesPerSecond speed = *job.cluster().network.speed;
  if (job.facts().observations.empty() || speed >= gigabit || !job.cluster().network.speed.stated())
    return "";
  const std::optional<Result> in_bits = job.simulate(at_speed(job, speed / 8));
  if (!in_bits) return "";
  return fmt::format(" Mind the unit: this is {}. At {} a step would take {} as long again.",
                     text_of(speed), bits_text(speed / 8),
                     times_text(in_bits->step_time / job.result().step_time));
}

/// The slowest usual network on which the job clearly beats `rate`.
std::optional<Variant> faster_network(const Subject& job, double rate) {
  const Network& network = job.cluster().network;
  std::optional<Variant> best;
  for (const double gigabits : {10, 25, 100, 200, 400}) {
    if (gigabits * gigabit <= *network.speed) continue;
    Scenario scenario = at_speed(job, gigabits * gigabit);
    if (gigabits >= 100 && network.kind == NetworkKind::ethernet)
      scenario.cluster.network.kind = NetworkKind::infiniband;
    best = fastest(job, {scenario});
    if (best && useful_rate(best->result) > serious_gain * rate) break;
  }
  return best;
}

/// Hybrid sharding sends gradients across once a step, so it may pay only at a larger batch.
void offer_hybrid(const Subject& job, double rate_to_beat, Lead& lead) {
  if (!gathers_weights(job.training()) || is_model_parallel(job.training()) ||
      job.training().strategy == Strategy::hsdp || *job.cluster().gpus_per_node == 1)
    return;
  Scenario scenario = with_strategy(job.stated(), Strategy::hsdp);
  scenario.training.shard_group = *job.cluster().gpus_per_node;
  std::optional<Variant> hybrid = fastest_made_to_fit(job, {scenario});
  if (!hybrid) return;
  std::string fix = fmt::format(
      "Shard within each node (FSDP's HYBRID_SHARD: hsdp, shard_group {}){}, so that only "
      "gradients cross.",
      *job.cluster().gpus_per_node, adjustments_text(job, hybrid->scenario));
  Scenario longer = hybrid->scenario;
  const auto passes = value_where_one({1.0 * *longer.training.grad_accum, 1024}, [&](double count) {
    longer.training.grad_accum = static_cast<int>(count + 0.5);
    const std::optional<Result> result = job.simulate(longer);
    return result ? std::optional(useful_rate(*result) / rate_to_beat) : std::nullopt;
  });
  if (passes)
    fix += fmt::format(" On this link it beats one node only from an accumulation of about {:.0f}.",
                       *passes + 0.5);
  lead.offer(std::move(hybrid), std::move(fix));
}

}  // namespace

void add_network_leads(const Subject& job, Leads& leads) {
  const Cluster& cluster = job.cluster();
  if (*cluster.nodes == 1 || job.idle_share(Cause::network) < least_wait) return;
  const Network& network = cluster.network;
  Lead lead{
      "slow-network", Weight::waste,
      fmt::format("Each GPU waits {} of the step for the network between the nodes ({} {}{}), "
                  "over which its {} a step must pass.{}{}",
                  share_text(job.idle_share(Cause::network)), bits_text(*network.speed),
                  name_of(*network.kind), network.speed.assumed() ? ", assumed" : "",
                  text_of(job.result().traffic[Cause::network]), unit_text(job), batch_text(job))};
  if (network.speed.assumed()) lead.check = "iperf3 -c OTHER_NODE";

  const double now = useful_rate(job.result());
  double alone = now;
  std::string break_even;
  if (const std::optional<Scenario> scenario = on_gpus(job, *cluster.gpus_per_node, 1)) {
    if (auto one = fastest_made_to_fit(job, {*scenario})) {
      alone = std::max(now, useful_rate(one->result));
      const auto speed = value_where_one({network.speed->value(), 1e11}, [&](double rate) {
        const std::optional<Result> result = job.simulate(at_speed(job, BytesPerSecond{rate}));
        return result ? std::optional(useful_rate(*result) / alone) : std::nullopt;
      });
      if (speed) {
        break_even =
            fmt::format(" The nodes only break even with one at about {} ({}).",
                        text_of(BytesPerSecond{*speed}), bits_text(BytesPerSecond{*speed}));
      }
      std::string fix = fmt::format("Use one node{}.", adjustments_text(job, one->scenario));
      lead.offer(std::move(one), std::move(fix));
    }
  }
  if (auto lower = fastest_made_to_fit(job, lower_stages(job))) {
    std::string fix = fmt::format("Use {}{}, which sends less.",
                                  strategy_text(*lower->scenario.training.strategy),
                                  adjustments_text(job, lower->scenario));
    lead.offer(std::move(lower), std::move(fix));
  }
  offer_hybrid(job, alone, lead);
  if (auto faster = faster_network(job, alone)) {
    const Network& better = faster->result.scenario.cluster.network;
    std::string fix = fmt::format("Get a network of {} ({}) or more.{}", bits_text(*better.speed),
                                  name_of(*better.kind), break_even);
    lead.offer(std::move(faster), std::move(fix), Price::hardware);
  }
  leads.push_back(std::move(lead));
}

}  // namespace stepsim::planner::diagnosis
