#include "planner/search/space.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <set>

#include "workload/model.hpp"

namespace stepsim::planner {
namespace {

// The limits of the keys, and a micro-batch past which no GPU gains anything.
constexpr double most_passes = 1e6;
constexpr std::int64_t largest_micro_batch = 8192;

std::vector<Checkpointing> checkpointings_of(const Scenario& scenario) {
  const Training& training = scenario.training;
  if (training.checkpointing.stated()) return {*training.checkpointing};
  // Transformers' convolutional models have no gradient checkpointing.
  if (!workload::inputs_of(*scenario.model).has_attention) return {{}};
  if (training.framework == Framework::megatron || training.framework == Framework::torchtitan)
    return {{}, {1, true}, {1, false}};
  return {{}, {1, false}};
}

std::set<std::int64_t> micro_batches_of(const Training& training, std::int64_t per_rank) {
  if (training.micro_batch.stated()) return {*training.micro_batch};
  std::set<std::int64_t> sizes;
  if (training.grad_accum.stated()) per_rank /= *training.grad_accum;
  for (std::int64_t size = 1; size <= std::min(per_rank, largest_micro_batch); ++size) {
    const std::int64_t odd_part = size / (size & -size);
    if (per_rank % size == 0 || odd_part <= 3) sizes.insert(size);
  }
  return sizes;
}

struct Batch {
  int micro_batch;
  int grad_accum;
};

std::vector<Batch> batches_of(const Training& training, int ranks, Range<double> global_batch) {
  if (ranks == 0) return {};
  const auto per_rank = static_cast<std::int64_t>(global_batch.high / ranks);
  std::vector<Batch> batches;
  for (const std::int64_t size : micro_batches_of(training, per_rank)) {
    const double passes = training.grad_accum.stated()
                              ? *training.grad_accum
                              : std::min(most_passes, std::floor(1.0 * per_rank / size));
    const double total = passes * size * ranks;
    if (passes >= 1 && total >= global_batch.low && total <= global_batch.high)
      batches.push_back({static_cast<int>(size), static_cast<int>(passes)});
  }
  return batches;
}

template <class T>
void choose(Setting<T>& setting, const std::optional<T>& value) {
  if (value) setting = *value;
}

}  // namespace

std::vector<Settings> candidates_of(const Scenario& scenario, Range<double> global_batch) {
  const std::vector<Checkpointing> checkpointings = checkpointings_of(scenario);
  std::vector<Settings> candidates;
  std::vector<Batch> batches;
  int ranks = 0;
  for (const Layout& layout : layouts_of(scenario)) {
    if (ranks != layout.ranks(scenario)) {
      ranks = layout.ranks(scenario);
      batches = batches_of(scenario.training, ranks, global_batch);
    }
    for (const Checkpointing checkpointing : checkpointings) {
      for (const auto [micro_batch, grad_accum] : batches) {
        if (grad_accum > 1 || !layout.sync_every_pass)
          candidates.push_back({layout, checkpointing, micro_batch, grad_accum});
      }
    }
  }
  return candidates;
}

bool trains_adapters(const Training& training) {
  const Peft& peft = training.peft;
  if (peft.method.has_value()) return peft.method != PeftMethod::none;
  return peft.rank.stated() || peft.targets.stated() || peft.length.stated();
}

double gpus_per_rank(const Training& training) {
  return 1.0 * training.tensor_parallel.value_or(1) * training.pipeline_parallel.value_or(1) *
         training.context_parallel.value_or(1);
}

bool reaches(const Training& training, int gpus, Range<double> global_batch) {
  const double ranks = gpus / gpus_per_rank(training);
  const double unit = ranks * *training.micro_batch * *training.grad_accum;
  return ranks == std::floor(ranks) &&
         std::floor(global_batch.high / unit) * unit >= global_batch.low;
}

Scenario with_settings(Scenario scenario, const Settings& settings) {
  Training& training = scenario.training;
  const Layout& layout = settings.layout;
  training.strategy = layout.strategy;
  training.offload.optimizer = layout.optimizer;
  training.offload.params = layout.params;
  choose(training.shard_group, layout.shard_group);
  choose(training.overlap_comm, layout.overlap_comm);
  choose(training.bucket_size, layout.bucket_size);
  choose(training.prefetch_parameters, layout.prefetch_parameters);
  choose(training.sync_every_pass, layout.sync_every_pass);
  training.checkpointing = settings.checkpointing;
  training.micro_batch = settings.micro_batch;
  training.grad_accum = settings.grad_accum;
  return scenario;
}

}  // namespace stepsim::planner
