// Which layouts a framework can really run, and the few values of their knobs that are worth a try.

#include <algorithm>

#include "planner/search/space.hpp"
#include "sim/job/frameworks.hpp"

namespace stepsim::planner {
namespace {

using enum Strategy;
constexpr OffloadTarget none = OffloadTarget::none;
constexpr OffloadTarget cpu = OffloadTarget::cpu;
constexpr OffloadTarget nvme = OffloadTarget::nvme;

std::vector<Strategy> strategies_of(Framework framework) {
  switch (framework) {
    case Framework::hf_trainer:
      return {single, ddp, zero1, zero2, fsdp_grad_op, fsdp, hsdp, zero3, layer_split};
    case Framework::pytorch:
    case Framework::lightning:
      return {single, ddp, zero1, zero2, fsdp_grad_op, fsdp, hsdp, zero3};
    case Framework::composer:
    case Framework::torchtitan:
      return {single, ddp, fsdp_grad_op, fsdp, hsdp};
    case Framework::torchtune:
      return {single, fsdp_grad_op, fsdp};
    case Framework::megatron:
    case Framework::nanotron:
    case Framework::fused:
      return {single, ddp, zero1};
  }
  return {};
}

bool has_own_zero1(const Training& training) {
  return sim::habits_of(*training.framework).own_zero1;
}

/// Whether the layout trains the same weights by the same rule as one GPU would.
bool keeps_the_learning(const Layout& layout, const Training& training) {
  const Backend backend = layout.backend();
  if (backend == Backend::pytorch || backend == Backend::one_process || has_own_zero1(training))
    return true;
  const Optimizer optimizer = *training.optimizer;
  // The CPU runs only Adam, and of the quantized types only bitsandbytes' 4 bits can be sharded.
  if (layout.offloads() && optimizer > Optimizer::adamw_fused) return false;
  if (training.quantization != Quantization::none &&
      (backend == Backend::fsdp || layout.strategy == zero3)) {
    if (training.quantization != Quantization::nf4) return false;
    if (backend == Backend::deepspeed && layout.params != none) return false;
  }
  // These two need whole tensors, and bitsandbytes' optimizers take no DTensor.
  if (optimizer == Optimizer::adafactor || optimizer == Optimizer::lamb) return false;
  if (backend == Backend::fsdp) return optimizer != Optimizer::adamw_8bit;
  // DeepSpeed always keeps an fp32 master copy, and ZeRO-3's hooks break a compiled graph.
  return training.precision != Precision::pure_bf16 && training.precision != Precision::pure_fp16 &&
         training.precision != Precision::fp8 && !(*training.compile && layout.strategy == zero3);
}

bool suits(const Layout& layout, const Scenario& scenario) {
  const Cluster& cluster = scenario.cluster;
  if (layout.strategy == single) return cluster.gpus() == 1;
  if (layout.strategy == hsdp) return *cluster.nodes > 1 && *cluster.gpus_per_node > 1;
  // device_map is how a frozen model is spread over a few cards; FSDP beats it for a trained one.
  if (layout.strategy == layer_split)
    return *cluster.nodes == 1 && cluster.gpus() > 1 && trains_adapters(scenario.training);
  // These two would shard only the adapters' state. All that they gain is from running the adapters
  // in 16 bits, which the Trainer alone does not, and which changes what is learned.
  if ((layout.strategy == zero1 || layout.strategy == zero2) && !layout.offloads() &&
      scenario.training.framework == Framework::hf_trainer && trains_adapters(scenario.training))
    return false;
  return cluster.gpus() > 1 || layout.offloads();
}

/// The ranks that hold the same weights.
int replicas_of(const Split& split, const Cluster& cluster) {
  return cluster.gpus() / (split.tensor * split.pipeline.stages);
}

/// Whether Megatron or torchtitan would run a split model so. Sharding the state costs it nothing.
bool suits_split(const Layout& layout, const Scenario& scenario) {
  const Split& split = layout.split;
  const Training& training = scenario.training;
  const int replicas = replicas_of(split, scenario.cluster);
  if (layout.offloads() && (split.pipeline.stages > 1 || split.expert > 1)) return false;
  if (training.strategy.stated()) return true;
  if (training.framework == Framework::megatron)
    return layout.strategy == (replicas > 1 || split.expert > 1 ? zero1 : ddp);
  if (layout.offloads() && !offloads_state(training)) return false;
  if (layout.strategy == fsdp) return true;
  if (split.pipeline.stages > 1 || replicas == 1) return false;
  const int within_a_node = *scenario.cluster.gpus_per_node / split.tensor;
  return layout.strategy == fsdp_grad_op ||
         (layout.strategy == hsdp && within_a_node > 1 && within_a_node % split.context == 0 &&
          *scenario.cluster.gpus_per_node % split.expert == 0);
}

/// The strategy without offload, and with each kind that it has.
std::vector<Layout> offloads_of(Strategy strategy, const Scenario& scenario) {
  std::vector<Layout> layouts{{strategy}};
  // The state of adapters is too small to be worth moving alone.
  const bool moves_state =
      scenario.training.offload.optimizer.stated() || !trains_adapters(scenario.training);
  if (moves_state && (strategy == zero2 || strategy == zero3)) layouts.push_back({strategy, cpu});
  if (strategy == zero3 || (strategy == fsdp && scenario.training.framework != Framework::composer))
    layouts.push_back({strategy, cpu, cpu});
  if (strategy == zero3 && scenario.cluster.nvme_speed.stated())
    layouts.insert(layouts.end(), {{strategy, nvme, cpu}, {strategy, nvme, nvme}});
  return layouts;
}

bool agrees(const Layout& layout, const Training& training) {
  const Offload& offload = training.offload;
  return (!offload.optimizer.stated() || offload.optimizer == layout.optimizer) &&
         (!offload.params.stated() || offload.params == layout.params);
}

/// Adds a copy of every layout for each of `values`, unless the scenario states the key.
template <class T>
void vary(std::vector<Layout>& layouts, std::optional<T> Layout::*knob, const Setting<T>& setting,
          std::initializer_list<T> values) {
  if (setting.stated()) return;
  const std::size_t count = layouts.size();
  layouts.reserve(count * (1 + values.size()));
  for (const T& value : values) {
    for (std::size_t index = 0; index < count; ++index)
      layouts.emplace_back(layouts[index]).*knob = value;
  }
}

std::vector<Layout> knobs_of(const Layout& plain, const Scenario& scenario) {
  const Training& training = scenario.training;
  const Cluster& cluster = scenario.cluster;
  std::vector<Layout> layouts{plain};
  if (has_own_zero1(training)) {
    if (training.framework == Framework::megatron && replicas_of(plain.split, cluster) > 1)
      vary(layouts, &Layout::overlap_comm, training.overlap_comm, {true});
    std::ranges::reverse(layouts);  // Its users overlap as a matter of course, so that wins a tie.
  } else if (plain.strategy == ddp && cluster.gpus() > 1 &&
             training.framework != Framework::torchtitan) {
    vary(layouts, &Layout::bucket_size, training.bucket_size, {200 * mib});
  } else if (plain.strategy == zero1 || plain.strategy == zero2) {
    // DeepSpeed's default of 1 GB, and twice that with overlap, is much of a small card.
    vary(layouts, &Layout::overlap_comm, training.overlap_comm, {true});
    vary(layouts, &Layout::bucket_size, training.bucket_size, {Bytes{2e8}});
  } else if (plain.strategy == zero3) {
    vary(layouts, &Layout::bucket_size, training.bucket_size, {Bytes{4e8}});
    if (*cluster.nodes > 1 && *cluster.gpus_per_node > 1 && !plain.offloads())
      vary(layouts, &Layout::shard_group, training.shard_group, {*cluster.gpus_per_node});
  } else if (plain.backend() == Backend::fsdp && training.framework == Framework::hf_trainer) {
    // The Trainer's no_sync saves traffic, but holds whole gradients between passes.
    vary(layouts, &Layout::sync_every_pass, training.sync_every_pass, {true});
  }
  return layouts;
}

std::vector<Layout> plain_layouts_of(const Scenario& scenario) {
  const Training& training = scenario.training;
  const bool stated = training.strategy.stated();
  std::vector<Layout> layouts;
  for (const Strategy strategy :
       stated ? std::vector{*training.strategy} : strategies_of(*training.framework)) {
    for (const Layout& layout : offloads_of(strategy, scenario)) {
      const bool is_users_word = stated && !layout.offloads();
      if (agrees(layout, training) &&
          (is_users_word || (suits(layout, scenario) && keeps_the_learning(layout, training)))) {
        layouts.push_back(layout);
      }
    }
  }
  if (layouts.empty() && stated)
    layouts.push_back({*training.strategy, *training.offload.optimizer, *training.offload.params});
  std::ranges::stable_sort(layouts, {}, &Layout::offloads);
  return layouts;
}

}  // namespace

Backend Layout::backend() const {
  if (strategy == dp || strategy == layer_split) return Backend::one_process;
  if (strategy == fsdp || strategy == fsdp_grad_op || strategy == hsdp) return Backend::fsdp;
  return (strategy == single || strategy == ddp) && !offloads() ? Backend::pytorch
                                                                : Backend::deepspeed;
}

int Layout::ranks(const Scenario& scenario) const {
  if (strategy == layer_split) return 1;
  return static_cast<int>(scenario.cluster.gpus() / split.degrees().gpus_per_rank());
}

bool has_strategy(Framework framework, Strategy strategy) {
  return std::ranges::count(strategies_of(framework), strategy) > 0;
}

std::vector<Layout> layouts_of(const Scenario& scenario) {
  std::vector<Layout> layouts;
  const std::vector<Layout> plain_layouts = plain_layouts_of(scenario);
  for (const Split& split : splits_of(scenario)) {
    const bool by_framework =
        has_degrees(*scenario.training.framework) && split.degrees().split_the_model();
    for (Layout plain : plain_layouts) {
      plain.split = split;
      if (by_framework && !suits_split(plain, scenario)) continue;
      const std::vector<Layout> varied = knobs_of(plain, scenario);
      layouts.insert(layouts.end(), varied.begin(), varied.end());
    }
  }
  return layouts;
}

}  // namespace stepsim::planner
