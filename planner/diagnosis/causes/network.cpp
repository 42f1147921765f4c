#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/quantity_text.hpp"
#include "planner/diagnosis/causes/causes.hpp"
#include "planner/diagnosis/layouts/resplit.hpp"
#include "planner/diagnosis/solve.hpp"

namespace stepsim::planner::diagnosis {
namespace {

constexpr BytesPerSecond gigabit = gigabyte_per_second / 8;

/// Below this share of the step, the network is what more nodes cost.
constexpr double least_network_wait = 0.2;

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
          ? "but memory has no room for that"
          : fmt::format("but memory has room for only about {}, against {} now", largest,
                        *training.micro_batch));
}

/// Slow links are often quoted without saying whether in bits or in bytes.
std::string unit_text(const Subject& job) {
  const BytesPerSecond speed = *job.cluster().network.speed;
  if (job.facts().observations.empty() || speed >= gigabit || !job.cluster().network.speed.stated())
    return "";
  const std::optional<Result> in_bits = job.simulate(at_speed(job, speed / 8));
  if (!in_bits) return "";
  return fmt::format(" Mind the unit: that is {}. At {}, a step would take {} as long as it does.",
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

/// " It beats one node only from an accumulation of about 7."
std::string accumulation_text(const Subject& job, Scenario hybrid, double rate_to_beat) {
  const auto passes = value_where_one({1.0 * *hybrid.training.grad_accum, 1024}, [&](double count) {
    hybrid.training.grad_accum = static_cast<int>(std::lround(count));
    const std::optional<Result> result = job.simulate(hybrid);
    return result ? std::optional(useful_rate(*result) / rate_to_beat) : std::nullopt;
  });
  if (!passes) return "";
  return fmt::format(" On this link that beats one node only from an accumulation of about {}.",
                     std::ceil(*passes));
}

void offer_sharding_within_nodes(const Subject& job, double rate_to_beat, Lead& lead) {
  const Training& training = job.training();
  const int group = *job.cluster().gpus_per_node;
  if (!gathers_weights(training) || splits_model(training) || training.shard_group.has_value() ||
      group == 1 || training.framework == Framework::megatron)
    return;
  if (training.strategy == Strategy::zero3) {
    Scenario scenario = job.stated();
    scenario.training.shard_group = group;
    if (auto second_copy = fastest_made_to_fit(job, {scenario})) {
      std::string fix = fmt::format(
          "Keep a second copy of the weights within each node (zero_hpz_partition_size: {}){}.",
          group, adjustments_text(job, second_copy->scenario));
      lead.offer(std::move(second_copy), std::move(fix));
    }
  }

  Scenario scenario = with_strategy(job.stated(), Strategy::hsdp);
  scenario.training.shard_group = group;
  const std::optional<Result> as_it_is = job.simulate(scenario);
  if (!as_it_is) return;
  const std::string what =
      fmt::format("within each node (FSDP's HYBRID_SHARD: hsdp, shard_group {})", group);
  const std::string crossing = fmt::format("only the gradients cross, {} once a step.",
                                           text_of(group * as_it_is->traffic[Cause::network]));
  std::optional<Variant> hybrid = fastest_made_to_fit(job, {scenario});
  if (hybrid && useful_rate(hybrid->result) > least_gain_of_waste * useful_rate(job.result())) {
    std::string fix = fmt::format("Shard {}{}: {}{}", what, adjustments_text(job, hybrid->scenario),
                                  crossing, accumulation_text(job, hybrid->scenario, rate_to_beat));
    lead.offer(std::move(hybrid), std::move(fix));
  } else if (!hybrid) {
    lead.evidence += fmt::format(" Sharded {}, {}{} But it needs {} a GPU.", what, crossing,
                                 accumulation_text(job, scenario, rate_to_beat),
                                 text_of(as_it_is->memory.needed));
  }
}

}  // namespace

void add_network_leads(const Subject& job, Leads& leads) {
  const Cluster& cluster = job.cluster();
  if (*cluster.nodes == 1 || job.idle_share(Cause::network) < least_network_wait) return;
  // What split layers send between nodes is a matter of the degrees, where smaller ones gain.
  const double of_layers = exchanges_across_nodes(job.result()) / job.result().step_time;
  if (job.idle_share(Cause::network) - of_layers < least_network_wait &&
      std::ranges::any_of(leads, [&](const Lead& lead) {
        return lead.cause.ends_with("-across-nodes") && !worthwhile_ways(job, lead).empty();
      }))
    return;
  const Network& network = cluster.network;
  Lead lead{
      "slow-network", Weight::waste,
      fmt::format("Each GPU waits {} of the step for the network between the nodes ({} {}{}), "
                  "which carries {} a step.{}{}",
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
  offer_sharding_within_nodes(job, alone, lead);
  if (auto faster = faster_network(job, alone)) {
    const Network& better = faster->result.scenario.cluster.network;
    std::string fix = fmt::format("Get a network of {} ({}) or more.{}", bits_text(*better.speed),
                                  name_of(*better.kind), break_even);
    lead.offer(std::move(faster), std::move(fix), Price::hardware);
  }
  leads.push_back(std::move(lead));
}

}  // namespace stepsim::planner::diagnosis
