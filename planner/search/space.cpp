#include "planner/search/space.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <set>

#include <map>
#include <tuple>
#include "planner/search/stages.hpp"
#include "workload/model.hpp"

namespace stepsim::planner {
namespace {

// The limits of the keys, and a micro-batch past which no GPU gains anything.
constexpr double most_passes = 1e6;
constexpr std::int64_t largest_micro_batch = 8192;
constexpr int most_tokens_of_a_split_pass = 16384;

std::vector<Checkpointing> checkpointings_of(const Scenario& scenario) {
  const Training& training = scenario.training;
  if (training.checkpointing.stated()) return {*training.checkpointing};
  // Transformers' convolutional models have no gradient checkpointing.
  if (!workload::inputs_of(*scenario.model).has_checkpointing) return {{}};
  if (has_degrees(*training.framework)) return {{}, {1, true}, {1, false}};
  return {{}, {1, false}};
}

std::set<std::int64_t> micro_batches_of(const Training& training, std::int64_t per_rank,
                                        std::int64_t largest) {
  if (training.micro_batch.stated()) return {*training.micro_batch};
  std::set<std::int64_t> sizes;
  if (training.grad_accum.stated()) per_rank /= *training.grad_accum;
  for (std::int64_t size = 1; size <= std::min(per_rank, largest); ++size) {
    const std::int64_t odd_part = size / (size & -size);
    if (per_rank % size == 0 || odd_part <= 3) sizes.insert(size);
  }
  return sizes;
}

struct Batch {
  int micro_batch;
  int grad_accum;
};

/// An interleaved pipeline takes its passes in rounds of `round`.
std::vector<Batch> batches_of(const Training& training, Range<double> global_batch, int ranks,
                              int round, std::int64_t largest) {
  const auto per_rank = static_cast<std::int64_t>(global_batch.high / ranks);
  std::vector<Batch> batches;
  for (const std::int64_t size : micro_batches_of(training, per_rank, largest)) {
    const double passes =
        training.grad_accum.stated()
            ? *training.grad_accum
            : round * std::floor(std::min(most_passes, 1.0 * per_rank / size) / round);
    const double total = passes * size * ranks;
    if (passes >= 1 && std::fmod(passes, round) == 0 && total >= global_batch.low &&
        total <= global_batch.high)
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
  const Training& training = scenario.training;
  const std::int64_t largest_of_a_split =
      searches_degrees(scenario)
          ? std::max(1, most_tokens_of_a_split_pass / std::max(1, shape_of(scenario).seq_len))
          : largest_micro_batch;
  std::vector<Settings> candidates;
  std::map<std::tuple<int, int, std::int64_t>, std::vector<Batch>> known;
  for (const Layout& layout : layouts_of(scenario)) {
    const sim::Pipeline& pipeline = layout.split.pipeline;
    const int ranks = layout.ranks(scenario);
    const int round = pipeline.chunks > 1 ? pipeline.stages : 1;
    const std::int64_t largest =
        layout.split.degrees().split_the_model() ? largest_of_a_split : largest_micro_batch;
    const auto [batches, is_new] = known.try_emplace({ranks, round, largest});
    if (is_new) batches->second = batches_of(training, global_batch, ranks, round, largest);
    // PyTorch's schedules want a micro-batch for every stage.
    const int fewest_passes = training.framework == Framework::torchtitan ? pipeline.stages : 1;
    for (const Checkpointing checkpointing : checkpointings) {
      for (const auto [micro_batch, grad_accum] : batches->second) {
        if (grad_accum >= fewest_passes && (grad_accum > 1 || !layout.sync_every_pass))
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
  // The same Adam, by the kernel that these two run.
  if (has_degrees(*training.framework) && !training.optimizer.stated())
    training.optimizer = Optimizer::adamw_fused;
  apply(layout.split, training);
  training.checkpointing = settings.checkpointing;
  training.micro_batch = settings.micro_batch;
  training.grad_accum = settings.grad_accum;
  return scenario;
}

}  // namespace stepsim::planner
