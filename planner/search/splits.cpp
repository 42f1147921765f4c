#include "planner/search/splits.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <tuple>

#include "planner/search/placements.hpp"
#include "planner/search/stages.hpp"
#include "workload/model.hpp"

namespace stepsim::planner {
namespace {

/// With fewer, a ring's attention is too short to hide its messages.
constexpr int fewest_tokens_of_a_gpu = 4096;

/// The stated degree, or else the powers of two up to `most` that divide `whole`.
std::vector<int> values_of(const Setting<int>& degree, int whole, int most) {
  if (degree.stated()) return {*degree};
  std::vector<int> values{1};
  while (2 * values.back() <= most && whole % (2 * values.back()) == 0)
    values.push_back(2 * values.back());
  return values;
}

/// Adds `split`, which has its tensor and context degrees, by each way to exchange.
void add_methods(Split split, const ModelShape& shape, const Training& training, bool has_switch,
                 std::vector<Split>& splits) {
  const bool megatron = training.framework == Framework::megatron;
  if (split.tensor > 1 && !training.sequence_parallel.stated())
    split.sequence_parallel = shape.seq_len % (split.tensor * split.context) == 0;
  const bool by_sequence = split.sequence_parallel.value_or(training.sequence_parallel == true);
  // Transformer Engine's overlap is made for an NVSwitch, and for dense layers.
  if (megatron && split.tensor > 1 && by_sequence && !training.overlap_tensor_comm.stated())
    split.overlap_tensor_comm = has_switch && shape.experts == 0;
  if (shape.experts > 0 && split.tensor > 1 && !training.tensor_parallel.stated() && !by_sequence)
    return;

  const bool heads_divide = shape.key_value_heads % (split.tensor * split.context) == 0;
  if (heads_divide || training.context_method != ContextMethod::ulysses ||
      training.context_parallel.stated() || split.context == 1)
    splits.push_back(split);
  if (megatron && split.context > 1 && heads_divide && !training.context_method.stated())
    splits.emplace_back(split).context_method = ContextMethod::ulysses;
}

/// The splits inside a layer.
std::vector<Split> layer_splits_of(const ModelShape& shape, const Scenario& scenario) {
  const Training& training = scenario.training;
  const Cluster cluster = completed(scenario.cluster);
  const int per_node = *cluster.gpus_per_node;
  const bool has_switch = cluster.nvlink.value_or({}).kind == NvlinkKind::nvswitch;
  const int heads = std::gcd(shape.heads, shape.key_value_heads);
  // The zigzag order gives each GPU two pieces of a text.
  const int pieces = shape.seq_len % 2 == 0 ? shape.seq_len / 2 : 1;
  std::vector<Split> splits;
  for (const int tensor :
       values_of(training.tensor_parallel, std::gcd(heads, per_node), per_node)) {
    for (const int context :
         values_of(training.context_parallel, pieces, shape.seq_len / fewest_tokens_of_a_gpu)) {
      for (const int expert : values_of(training.expert_parallel, shape.experts, shape.experts)) {
        if (training.framework == Framework::torchtitan && shape.experts > 0 && expert < tensor &&
            !(training.tensor_parallel.stated() && training.expert_parallel.stated()))
          continue;
        add_methods({tensor, context, expert}, shape, training, has_switch && tensor <= per_node,
                    splits);
      }
    }
  }
  return splits;
}

Split stated_split(const Training& training) {
  const Degrees degrees = degrees_of(training);
  return {degrees.tensor, degrees.context, degrees.expert,
          stated_pipeline(training, degrees.stages)};
}

/// With the value that means the same as none.
void for_each_split_key(const auto& visit) {
  for (const auto key :
       {&Training::tensor_parallel, &Training::pipeline_parallel, &Training::context_parallel,
        &Training::expert_parallel, &Training::virtual_stages})
    visit(key, 1);
  for (const auto key : {&Training::expert_tensor_parallel, &Training::first_stage_layers,
                         &Training::last_stage_layers})
    visit(key, -1);
  visit(&Training::sequence_parallel, false);
  visit(&Training::overlap_tensor_comm, false);
  visit(&Training::pipeline_schedule, PipelineSchedule::one_f_one_b);
  visit(&Training::context_method, ContextMethod::ring);
}

auto intricacy(const Split& split) {
  const sim::Pipeline& pipeline = split.pipeline;
  const int kinds =
      (split.tensor > 1) + (pipeline.stages > 1) + (split.context > 1) + (split.expert > 1);
  return std::tuple(kinds, split.degrees().gpus_per_rank(), split.expert, pipeline.schedule,
                    pipeline.chunks, pipeline.last_layers.has_value());
}

}  // namespace

bool searches_degrees(const Scenario& scenario) {
  const Training& training = scenario.training;
  if (!has_degrees(*training.framework) || training.quantization != Quantization::none)
    return false;
  const workload::ModelInputs inputs = workload::inputs_of(*scenario.model);
  return inputs.modality == workload::Modality::text && inputs.has_attention && !inputs.recorded;
}

std::vector<Split> splits_of(const Scenario& scenario) {
  const Training& training = scenario.training;
  const auto divides = [gpus = scenario.cluster.gpus()](const Split& split) {
    return std::fmod(gpus, split.degrees().gpus_per_rank()) == 0;
  };
  if (!searches_degrees(scenario)) {
    const Split stated = stated_split(training);
    return divides(stated) ? std::vector{stated} : std::vector<Split>{};
  }

  const ModelShape shape = shape_of(scenario);
  const std::vector<sim::Pipeline> pipelines = pipelines_of(shape, training);
  std::vector<Split> splits;
  for (Split split : layer_splits_of(shape, scenario)) {
    const int expert_gpus =
        split.expert > 1 ? split.expert * training.expert_tensor_parallel.value_or(1) : 1;
    for (const sim::Pipeline& pipeline : pipelines) {
      split.pipeline = pipeline;
      if (divides(split) && scenario.cluster.gpus() / pipeline.stages % expert_gpus == 0)
        splits.push_back(split);
    }
  }
  // The simulator says what is wrong with stated degrees.
  if (splits.empty() && divides(stated_split(training))) splits.push_back(stated_split(training));
  std::ranges::stable_sort(splits, {}, intricacy);
  return splits;
}

std::vector<double> rank_sizes_of(const Scenario& scenario) {
  std::set<double> sizes{degrees_of(scenario.training).gpus_per_rank()};
  if (searches_degrees(scenario)) {
    const ModelShape shape = shape_of(scenario);
    const std::vector<sim::Pipeline> pipelines = pipelines_of(shape, scenario.training);
    for (const Split& split : layer_splits_of(shape, scenario)) {
      for (const sim::Pipeline& pipeline : pipelines)
        sizes.insert(split.degrees().gpus_per_rank() * pipeline.stages);
    }
  }
  return {sizes.begin(), sizes.end()};
}

void apply(const Split& split, Training& training) {
  const auto state = []<class T>(Setting<T>& setting, T value, T plain) {
    if (value != plain) setting = value;
  };
  const auto state_any = []<class T>(Setting<T>& setting, const std::optional<T>& value) {
    if (value) setting = *value;
  };
  const sim::Pipeline& pipeline = split.pipeline;
  state(training.tensor_parallel, split.tensor, 1);
  state(training.context_parallel, split.context, 1);
  state(training.expert_parallel, split.expert, 1);
  state(training.pipeline_parallel, pipeline.stages, 1);
  state(training.virtual_stages, pipeline.chunks, 1);
  state(training.pipeline_schedule, pipeline.schedule, PipelineSchedule::one_f_one_b);
  state_any(training.first_stage_layers, pipeline.first_layers);
  state_any(training.last_stage_layers, pipeline.last_layers);
  state_any(training.context_method, split.context_method);
  state_any(training.sequence_parallel, split.sequence_parallel);
  state_any(training.overlap_tensor_comm, split.overlap_tensor_comm);
  if (split.expert > 1 && split.tensor > 1 && has_degrees(*training.framework) &&
      !training.expert_tensor_parallel.stated())
    training.expert_tensor_parallel = 1;
}

std::vector<KeyChange> split_changes(const Training& from, const Training& to) {
  Scenario before;
  Scenario after;
  for_each_split_key([&]<class T>(Setting<T> Training::*key, T plain) {
    const T old = (from.*key).value_or(plain);
    if (old == (to.*key).value_or(plain) || !((to.*key).has_value() || (from.*key).stated()))
      return;
    before.training.*key = old;
    if ((to.*key).has_value()) after.training.*key = *(to.*key);
  });
  return changes_between(before, after);
}

void forget_split(Training& training) {
  for_each_split_key([&]<class T>(Setting<T> Training::*key, T) { training.*key = Setting<T>{}; });
}

}  // namespace stepsim::planner
