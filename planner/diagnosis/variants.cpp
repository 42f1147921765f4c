#include "planner/diagnosis/variants.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <cmath>

#include "core/quantity_text.hpp"
#include "core/words.hpp"
#include "planner/search/space.hpp"

namespace stepsim::planner::diagnosis {
namespace {

constexpr auto strategy_words =
    spell("one GPU", "nn.DataParallel", "DDP", "ZeRO-0", "ZeRO-1", "ZeRO-2", "ZeRO-3",
          "FSDP's full sharding", "FSDP's SHARD_GRAD_OP", "FSDP's HYBRID_SHARD", "device_map");
static_assert(strategy_words.size() == names<Strategy>.size());

bool is_deepspeed(Strategy strategy) {
  return strategy >= Strategy::zero0 && strategy <= Strategy::zero3;
}

void keep_faster(std::optional<Variant>& best, std::optional<Variant> other) {
  // Within a hundredth the earlier wins, which changes less.
  if (other && (!best || useful_rate(other->result) > 1.01 * useful_rate(best->result)))
    best = std::move(other);
}

/// Not every framework takes DeepSpeed, and Megatron and torchtitan also take no adapters, autocast
/// or texts of uneven length. What a job already has is its own word.
bool framework_has(const Subject& job, const Scenario& changed) {
  const Training& before = job.training();
  const Training& after = changed.training;
  const Framework framework = *before.framework;
  const Strategy strategy = after.strategy.value_or(*before.strategy);
  if (!has_degrees(framework)) {
    return before.strategy == strategy || !is_deepspeed(strategy) ||
           has_strategy(framework, std::max(strategy, Strategy::zero1));
  }
  const Precision precision = after.precision.value_or(*before.precision);
  const bool autocasts = precision == Precision::bf16_amp || precision == Precision::fp16_amp;
  return (before.strategy == strategy || has_strategy(framework, strategy)) &&
         (before.precision == precision || !autocasts || framework == Framework::torchtitan) &&
         (trains_adapters(before) || !trains_adapters(after)) &&
         before.quantization == *after.quantization &&
         (job.data().padding == Padding::longest || changed.data.padding != Padding::longest);
}

std::optional<Variant> if_it_has_room(const Subject& job, const Scenario& scenario) {
  if (!framework_has(job, scenario)) return std::nullopt;
  std::optional<Result> result = job.simulate(scenario);
  if (!result || !job.has_room_for(scenario, *result)) return std::nullopt;
  return Variant{scenario, std::move(*result)};
}

/// At the largest micro-batch, up to its own, that has room.
std::optional<Variant> shrunk(const Subject& job, const Scenario& scenario) {
  std::optional<Variant> best = if_it_has_room(job, scenario);
  if (best) return best;
  for (const int micro_batch : micro_batches(scenario)) {
    if (micro_batch >= *scenario.training.micro_batch) break;
    std::optional<Variant> larger = if_it_has_room(job, with_micro_batch(scenario, micro_batch));
    if (!larger) break;
    best = std::move(larger);
  }
  return best;
}

}  // namespace

Scenario with_strategy(Scenario scenario, Strategy strategy) {
  Training& training = scenario.training;
  const Strategy old = training.strategy.value_or(Strategy::ddp);
  training.strategy = strategy;
  training.shard_group = Setting<int>{};
  training.sync_every_pass = Setting<bool>{};
  if (strategy != Strategy::zero3) {
    training.max_reuse_distance = training.max_live_parameters = training.prefetch_parameters =
        Setting<double>{};
  }
  const bool same_library =
      is_deepspeed(strategy) == is_deepspeed(old) || training.framework == Framework::megatron;
  if (!same_library || strategy == Strategy::single) {
    training.bucket_size = Setting<Bytes>{};
    training.overlap_comm = Setting<bool>{};
  }
  if (strategy <= Strategy::zero3) training.fsdp_version = Setting<int>{};
  if (strategy < Strategy::zero3 && training.offload.params != OffloadTarget::none)
    training.offload.params = OffloadTarget::none;
  return scenario;
}

Scenario without_offload(Scenario scenario) {
  Offload& offload = scenario.training.offload;
  for (Setting<OffloadTarget>* target :
       {&offload.optimizer, &offload.params, &offload.activations}) {
    if (*target != OffloadTarget::none) *target = OffloadTarget::none;
  }
  return scenario;
}

std::vector<int> micro_batches(const Scenario& scenario) {
  const long long own = *scenario.training.micro_batch;
  const long long share = own * *scenario.training.grad_accum;
  constexpr long long largest = 1 << 16;
  std::vector<int> sizes;
  for (long long size = 1; size <= std::min(share, largest); ++size) {
    // Sizes that lie close together add simulations and no insight.
    const bool apart =
        sizes.empty() || size == own || size == share || 3 * size >= 4LL * sizes.back();
    if (share % size == 0 && share / size <= INT_MAX && apart)
      sizes.push_back(static_cast<int>(size));
  }
  return sizes;
}

Scenario with_micro_batch(Scenario scenario, int micro_batch) {
  Training& training = scenario.training;
  const long long share = static_cast<long long>(*training.micro_batch) * *training.grad_accum;
  training.micro_batch = micro_batch;
  training.grad_accum = static_cast<int>(share / micro_batch);
  return scenario;
}

std::vector<Checkpointing> lighter_checkpointings(const Training& training) {
  const Checkpointing own = *training.checkpointing;
  if (own.share_of_layers == 0) return {};
  if (own.selective || !has_degrees(*training.framework)) return {{}};
  return {{}, {1, true}};
}

std::optional<Scenario> on_gpus(const Subject& job, int gpus_per_node, int nodes) {
  const Cluster& old = job.cluster();
  const int gpus = gpus_per_node * nodes;
  const double share = job.result().global_batch / gpus;
  if (splits_model(job.training()) || share != std::floor(share) || share > INT_MAX)
    return std::nullopt;

  Scenario scenario = job.stated();
  Cluster& cluster = scenario.cluster;
  if (nodes != *old.nodes) cluster.nodes = nodes;
  if (gpus_per_node != *old.gpus_per_node) {
    if (old.gpu->size() > 1) return std::nullopt;
    cluster.gpus_per_node = gpus_per_node;
    if (old.pcie->size() > 1) cluster.pcie = {old.pcie->front()};
    if (gpus_per_node == 1) cluster.nvlink = Setting<Nvlink>{};
  }
  const Strategy strategy = *job.training().strategy;
  if (gpus == 1 && strategy <= Strategy::ddp) scenario = with_strategy(scenario, Strategy::single);
  if (gpus > 1 && strategy == Strategy::single) scenario = with_strategy(scenario, Strategy::ddp);

  int micro_batch = std::min(*job.training().micro_batch, static_cast<int>(share));
  while (static_cast<int>(share) % micro_batch != 0) --micro_batch;
  scenario.training.micro_batch = micro_batch;
  scenario.training.grad_accum = static_cast<int>(share) / micro_batch;
  return scenario;
}

std::vector<Scenario> lower_stages(const Subject& job) {
  const Training& training = job.training();
  std::vector<Strategy> lower;
  if (training.strategy == Strategy::zero3) lower = {Strategy::zero2, Strategy::zero1};
  if (training.strategy == Strategy::zero2) lower = {Strategy::zero1};
  // FSDP offloads weights and optimizer together, and plain DDP offloads nothing.
  if (!offloads_state(training)) {
    if (training.strategy == Strategy::fsdp || training.strategy == Strategy::hsdp)
      lower.push_back(Strategy::fsdp_grad_op);
    if (*training.strategy >= Strategy::fsdp && !is_one_process(training))
      lower.push_back(Strategy::ddp);
    if (training.strategy == Strategy::zero3 || training.strategy == Strategy::zero2)
      lower.push_back(Strategy::zero0);
  }
  if (splits_model(training)) lower.clear();

  std::vector<Scenario> scenarios;
  scenarios.reserve(lower.size());
  for (const Strategy strategy : lower) {
    Training& changed = scenarios.emplace_back(with_strategy(job.stated(), strategy)).training;
    // FSDP's fp32 shards under 16-bit compute are, unsharded, fp32 weights under autocast.
    if (strategy != Strategy::ddp || changed.peft.method.value_or({}) != PeftMethod::none) continue;
    if (training.precision == Precision::bf16) changed.precision = Precision::bf16_amp;
    if (training.precision == Precision::fp16) changed.precision = Precision::fp16_amp;
  }
  return scenarios;
}

std::optional<Variant> fastest(const Subject& job, const std::vector<Scenario>& candidates) {
  std::optional<Variant> best;
  for (const Scenario& candidate : candidates) keep_faster(best, if_it_has_room(job, candidate));
  return best;
}

std::optional<Variant> fastest_made_to_fit(const Subject& job,
                                           const std::vector<Scenario>& candidates) {
  std::optional<Variant> best;
  for (Scenario candidate : candidates) {
    Training& training = candidate.training;
    std::optional<Variant> smaller = shrunk(job, candidate);
    const bool as_it_is =
        smaller && smaller->scenario.training.micro_batch == *training.micro_batch;
    keep_faster(best, std::move(smaller));
    constexpr Checkpointing full{1, false};
    if (as_it_is || training.checkpointing == full) continue;
    if (has_degrees(*training.framework) && training.checkpointing == Checkpointing{}) {
      training.checkpointing = Checkpointing{1, true};
      keep_faster(best, shrunk(job, candidate));
    }
    training.checkpointing = full;
    keep_faster(best, shrunk(job, candidate));
  }
  return best;
}

std::string adjustments_text(const Subject& job, const Scenario& changed) {
  const Training& before = job.training();
  const Training& after = changed.training;
  std::vector<std::string> parts;
  if (*after.micro_batch != *before.micro_batch)
    parts.push_back(fmt::format("a micro-batch of {}", *after.micro_batch));
  if (*after.grad_accum != *before.grad_accum)
    parts.push_back(fmt::format("an accumulation of {} to keep the batch", *after.grad_accum));
  if (after.checkpointing->share_of_layers > before.checkpointing->share_of_layers ||
      (before.checkpointing->selective && after.checkpointing == Checkpointing{1, false}))
    parts.emplace_back(after.checkpointing->selective ? "selective recomputation"
                                                      : "gradient checkpointing");
  return parts.empty() ? "" : ", with " + joined(parts, " and ");
}

std::string room_text(const Variant& variant) {
  return fmt::format("The job then needs {} of the GPU's {}.",
                     text_of(variant.result.memory.needed),
                     text_of(variant.result.memory.capacity));
}

std::string strategy_text(Strategy strategy) {
  return std::string(strategy_words[static_cast<std::size_t>(strategy)]);
}

}  // namespace stepsim::planner::diagnosis
