#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "core/quantity_text.hpp"
#include "planner/diagnosis/causes/causes.hpp"
#include "planner/diagnosis/layouts/resplit.hpp"
#include "planner/search/space.hpp"

namespace stepsim::planner::diagnosis {
namespace {

/// A saving of memory: the scenarios that make it, of which the fastest with room is told.
struct Saving {
  std::vector<Scenario> candidates;
  std::function<std::string(const Scenario&)> words;
  bool is_planned = false;  ///< Its one candidate is known to have room.
};

auto saying(std::string words) {
  return [words = std::move(words)](const Scenario&) { return words; };
}

bool has_adapters(const Subject& job) {
  return job.training().peft.method.value_or(PeftMethod::none) != PeftMethod::none;
}

/// `scenario` under each strategy that shards more.
std::vector<Scenario> sharded(const Subject& job, const Scenario& scenario) {
  const Strategy strategy = scenario.training.strategy.value_or(Strategy::ddp);
  std::vector<Scenario> scenarios;
  if (scenario.cluster.gpus_per_node.value_or(*job.cluster().gpus_per_node) *
              *scenario.cluster.nodes ==
          1 ||
      strategy == Strategy::layer_split)
    return scenarios;
  if (strategy > Strategy::fsdp) return {with_strategy(scenario, Strategy::fsdp)};
  if (!has_strategy(*job.training().framework, Strategy::zero1) && strategy < Strategy::fsdp)
    return {with_strategy(scenario, Strategy::fsdp)};
  for (const Strategy higher : {Strategy::zero1, Strategy::zero2, Strategy::zero3}) {
    if (higher > strategy) scenarios.push_back(with_strategy(scenario, higher));
  }
  return scenarios;
}

Saving of_kernels(const Subject& job) {
  Saving saving{
      {}, [&job](const Scenario& changed) {
        const bool attention = changed.training.attention == Attention::sdpa &&
                               job.training().attention == Attention::eager;
        return std::string(
            attention
                ? "Use sdpa attention and a fused loss (Liger), which keep no scores or logits"
                : "Use a fused loss (Liger), which keeps no logits");
      }};
  if (job.training().fused_loss != false || has_degrees(*job.training().framework)) return saving;
  Scenario& scenario = saving.candidates.emplace_back(job.stated());
  scenario.training.fused_loss = true;
  if (scenario.training.attention == Attention::eager)
    scenario.training.attention = Attention::sdpa;
  return saving;
}

Saving of_offload(const Subject& job) {
  Saving saving{{}, [](const Scenario& changed) {
                  return fmt::format("Offload the optimizer{} to the CPU under {}",
                                     changed.training.offload.params == OffloadTarget::cpu
                                         ? " and the weights"
                                         : "",
                                     strategy_text(*changed.training.strategy));
                }};
  if (!job.result().fits_host) return saving;
  for (const Strategy strategy : {Strategy::zero2, Strategy::zero3}) {
    saving.candidates.push_back(with_strategy(job.stated(), strategy));
    saving.candidates.back().training.offload.optimizer = OffloadTarget::cpu;
  }
  const bool has_zero = has_strategy(*job.training().framework, Strategy::zero3);
  saving.candidates.push_back(has_zero ? saving.candidates.back()
                                       : with_strategy(saving.candidates.back(), Strategy::fsdp));
  saving.candidates.back().training.offload.params = OffloadTarget::cpu;
  return saving;
}

/// What a plan would do on such GPUs, where the framework has degrees.
Saving of_degrees(const Subject& job, int per_node, int nodes) {
  const int gpus = nodes * per_node;
  Saving saving{{}, [&job, gpus](const Scenario& changed) {
                  return fmt::format(
                      "{} as {} under {}",
                      gpus > job.cluster().gpus() ? fmt::format("Use {} such GPUs", gpus) : "Run",
                      stepsim::degrees_text(degrees_of(changed.training), gpus),
                      strategy_text(*changed.training.strategy));
                }};
  std::optional<Scenario> found = planned(job, per_node, nodes);
  saving.is_planned = found && splits_model(found->training);
  if (saving.is_planned) saving.candidates.push_back(std::move(*found));
  return saving;
}

/// Savings that keep the batch and what is learned.
std::vector<Saving> free_savings(const Subject& job) {
  std::vector<Saving> savings{{{job.stated()}, saying("Keep the strategy")},
                              of_kernels(job),
                              {sharded(job, job.stated()),
                               [](const Scenario& changed) {
                                 return "Shard with " + strategy_text(*changed.training.strategy);
                               }},
                              of_degrees(job, *job.cluster().gpus_per_node, *job.cluster().nodes),
                              of_offload(job)};
  if (!job.result().fits_host) {
    savings.push_back({{without_offload(job.stated())}, saying("Turn offload off")});
    Scenario on_disk = with_strategy(job.stated(), Strategy::zero3);
    on_disk.training.offload.optimizer = OffloadTarget::nvme;
    savings.push_back({{on_disk}, saying("Offload the optimizer to NVMe under ZeRO-3")});
  }
  return savings;
}

/// `scenario` as it is or sharded more.
Saving with_any_stage(const Subject& job, const Scenario& scenario, std::string words) {
  std::vector<Scenario> candidates = sharded(job, scenario);
  candidates.insert(candidates.begin(), scenario);
  return {std::move(candidates), [&job, words = std::move(words)](const Scenario& changed) {
            const Strategy strategy = changed.training.strategy.value_or(*job.training().strategy);
            return strategy == *job.training().strategy
                       ? words
                       : words + ", under " + strategy_text(strategy);
          }};
}

std::vector<Saving> savings_by_adapters(const Subject& job) {
  std::vector<Saving> savings;
  Scenario scenario = without_offload(job.stated());
  if (!has_adapters(job)) {
    scenario.training.peft.method = PeftMethod::lora;
    savings.push_back(
        with_any_stage(job, scenario, "Train only LoRA adapters, which changes what is learned"));
  }
  if (job.training().quantization == Quantization::none) {
    scenario.training.quantization = Quantization::nf4;
    savings.push_back(with_any_stage(
        job, scenario, "Train adapters over 4-bit weights (QLoRA), which changes what is learned"));
  }
  return savings;
}

std::vector<Saving> savings_by_more_gpus(const Subject& job) {
  std::vector<Saving> savings;
  const Cluster& cluster = job.cluster();
  const int full_node = std::max(*cluster.nodes > 1 ? 1 : 8, *cluster.gpus_per_node);
  for (int gpus = 2 * cluster.gpus(); gpus <= 16 * cluster.gpus(); gpus *= 2) {
    const int per_node = std::min(gpus, full_node);
    const int nodes = gpus / per_node;
    std::string words = fmt::format("Use {} such GPUs", per_node * nodes);
    // A search takes long, and only the fewest GPUs that do are told.
    if (std::ranges::none_of(savings, &Saving::is_planned))
      savings.push_back(of_degrees(job, per_node, nodes));
    std::optional<Scenario> larger = on_gpus(job, per_node, nodes);
    if (!larger && !splits_model(job.training()) && job.result().global_batch < per_node * nodes) {
      larger = with_strategy(job.stated(), Strategy::ddp);
      larger->cluster.gpus_per_node = per_node;
      larger->cluster.nodes = nodes;
      larger->training.micro_batch = larger->training.grad_accum = 1;
      words += fmt::format(", which makes the global batch {}", per_node * nodes);
    }
    if (larger) savings.push_back(with_any_stage(job, *larger, std::move(words)));
  }
  return savings;
}

std::optional<Finding> finding_of(const Subject& job, const Saving& saving) {
  const std::optional<Variant> best = fastest_made_to_fit(job, saving.candidates);
  if (!best) return std::nullopt;
  const auto& [scenario, result] = *best;
  return Finding{
      .cause = "out-of-memory",
      .evidence = fmt::format("This way the job needs {} of the GPU's {}{}, and a step takes {}.",
                              text_of(result.memory.needed), text_of(result.memory.capacity),
                              offloads_state(result.scenario.training)
                                  ? fmt::format(" and {} of host RAM", text_of(result.memory.host))
                                  : "",
                              text_of(result.step_time)),
      .fix = saving.words(scenario) + adjustments_text(job, scenario) + '.',
      .changes = changes_between(job.stated(), scenario),
      .speedup = useful_rate(result) / useful_rate(job.result())};
}

}  // namespace

std::vector<Finding> ways_to_fit(const Subject& job) {
  std::vector<Finding> findings;
  for (const Saving& saving : free_savings(job)) {
    std::optional<Finding> finding = finding_of(job, saving);
    if (!finding || finding->changes.empty()) continue;
    // Each saving asks for more than those before it, so it must give more.
    if (findings.empty() || *finding->speedup > least_gain_of_waste * *findings.back().speedup)
      findings.push_back(std::move(*finding));
  }
  std::ranges::reverse(findings);
  if (!findings.empty() && *findings.front().speedup >= 0.5) return findings;

  for (const std::vector<Saving>& savings : {savings_by_adapters(job), savings_by_more_gpus(job)}) {
    for (const Saving& saving : savings) {
      std::optional<Finding> finding = finding_of(job, saving);
      if (!finding) continue;
      finding->speedup.reset();  // It is of another job or machine, and would rank it first.
      findings.push_back(std::move(*finding));
      break;
    }
  }
  return findings;
}

}  // namespace stepsim::planner::diagnosis
