#include "formats/layouts/torchtitan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/words.hpp"
#include "formats/json.hpp"

namespace stepsim::formats {
namespace {

// clang-format off
constexpr auto recipe_modules = std::to_array<std::pair<std::string_view, std::string_view>>({
  {"components.data", "ConcatThenSplitPackingConfig GrainDataLoader"},
  {"components.data.text_datasets", "DATASETS"},
  {"components.checkpointer", "CheckpointManager"},
  {"components.loss", "ChunkedLossWrapper CrossEntropyLoss"},
  {"components.optim", "AdamW Optim OptimizersContainer"},
  {"config", "DebugConfig TrainingConfig"},
  {"config.parallelism", "ParallelismConfig"},
  {"config.transform", "AsyncTensorParallelTransform ContextParallelTransform LoRATransform MXFP8LinearConverter apply_transforms"},
  {"distributed.activation_remat", "ActivationRematConfig FullActivationRematConfig"},
  {"distributed.context_parallel", "HeadTailCPLoadBalancer"},
  {"models.common.attention", "FlexInnerAttention VarlenInnerAttention"},
  {"models.common.attention.cp_attention", "AllGatherKVFlexInnerAttention UlyssesVarlenInnerAttention"},
  {"models.common.attention.cp_mla", "AllGatherKVMLAFlexAttention UlyssesMLAAttention"},
  {"models.common.attention.mla", "MLAAttention"},
  {"models.common.config_utils", "decoder_vocab_size"},
  {"trainer", "Trainer"},
});
// clang-format on

Node modules_by_chunk(const std::vector<int>& chunks, TitanConfig config) {
  Node::List parts;
  int layer = 0;
  for (const int count : chunks) {
    Node::List modules;
    if (parts.empty()) modules.emplace_back("tok_embeddings");
    for (const int end = layer + count; layer < end; ++layer)
      modules.emplace_back(fmt::format("layers.{}", layer));
    if (parts.size() + 1 == chunks.size())
      modules.insert(modules.end(), {"norm", config == TitanConfig::toml ? "output" : "lm_head"});
    parts.emplace_back(std::move(modules));
  }
  return parts;
}

/// Its own settings for a split, where they can give these chunks.
struct EvenSplit {
  Node first;
  Node last;
  Node layers_per_stage;
};

EvenSplit even_split(const JobLayout& layout, const std::vector<int>& chunks) {
  const int count = static_cast<int>(chunks.size());
  const int most = std::min(std::ranges::max(chunks), 8);
  for (int first = 0; first <= most; ++first) {
    for (int last = 0; last <= most; ++last) {
      if (torchtitan_chunks(layout.layers, count, first, last) != chunks) continue;
      if (layout.virtual_stages() <= 2) return {first, last};
      const int weight = layout.layers + first + last;
      const int each = (weight + count - 1) / count;
      if ((weight + each - 1) / each == count) return {first, last, each};
    }
  }
  return {};
}

}  // namespace

Node::Map torchtitan_degrees(const JobLayout& layout, TitanConfig config) {
  const Training& training = layout.training;
  const Degrees degrees = layout.degrees();
  const Strategy strategy = training.strategy.value_or(Strategy::fsdp);
  // The GPUs that share a sequence always shard the weights too.
  const int group = strategy == Strategy::hsdp   ? training.shard_group.value_or(layout.replicas())
                    : strategy > Strategy::zero0 ? layout.replicas()
                                                 : 1;
  int shards = std::clamp(group / degrees.context, 1, layout.data_ranks());
  while (layout.data_ranks() % shards != 0) ++shards;
  const bool keeps_weights = strategy == Strategy::fsdp_grad_op || strategy == Strategy::zero1 ||
                             strategy == Strategy::zero2;
  Node::Map settings{
      {"parallelism.data_parallel_replicate_degree", layout.data_ranks() / shards},
      {"parallelism.data_parallel_shard_degree", shards},
      {"parallelism.fsdp_reshard_after_forward", keeps_weights ? "never" : "default"},
      {"parallelism.tensor_parallel_degree", degrees.tensor},
      {"parallelism.context_parallel_degree", degrees.context},
      {"parallelism.expert_parallel_degree", degrees.expert}};
  if (config == TitanConfig::toml) {
    const bool splits_experts =
        degrees.expert > 1 && training.expert_tensor_parallel.value_or(1) > 1;
    settings.insert(
        settings.end(),
        {{"parallelism.expert_tensor_parallel_degree", splits_experts ? degrees.tensor : 1},
         {"parallelism.enable_async_tensor_parallel",  // It is a pass of the compiler.
          degrees.tensor > 1 && training.overlap_tensor_comm == true && *training.compile}});
  }
  return settings;
}

Node::Map torchtitan_stages(const JobLayout& layout, TitanConfig config) {
  const int stages = layout.degrees().stages;
  const std::vector<int> chunks = layout.chunks();
  const EvenSplit even = chunks.empty() ? EvenSplit{} : even_split(layout, chunks);
  Node::Map settings{{"parallelism.pipeline_parallel_degree", stages}};
  if (stages == 1) return settings;
  settings.insert(
      settings.end(),
      {{"parallelism.pipeline_parallel_schedule",
        layout.training.pipeline_schedule == PipelineSchedule::gpipe ? "GPipe"
        : layout.virtual_stages() > 1                                ? "Interleaved1F1B"
                                                                     : "1F1B"},
       {"parallelism.pipeline_parallel_layers_per_stage", even.layers_per_stage},
       {config == TitanConfig::toml ? "parallelism.module_fqns_per_model_part"
                                    : "parallelism.pipeline_parallel_module_fqns_per_model_part",
        chunks.empty() || !even.first.is_null() ? Node{} : modules_by_chunk(chunks, config)}});
  if (!even.first.is_null()) {
    settings.insert(settings.end(),
                    {{"parallelism.pipeline_parallel_first_stage_less_layers", even.first},
                     {"parallelism.pipeline_parallel_last_stage_less_layers", even.last}});
  }
  return settings;
}

Node::Map torchtitan_batch(const JobLayout& layout, TitanConfig config) {
  const Training& training = layout.training;
  const bool has_pipeline = layout.degrees().stages > 1;
  const double micro_batch = *training.micro_batch;
  // A pipeline takes all passes of a step at once, and nothing is accumulated around it.
  const int at_once = has_pipeline ? *training.grad_accum : 1;
  Node::Map settings;
  if (config == TitanConfig::toml) {
    settings = {{"training.local_batch_size", micro_batch * at_once},
                {"training.global_batch_size", layout.global_batch()}};
    if (has_pipeline)
      settings.emplace_back("parallelism.pipeline_parallel_microbatch_size", micro_batch);
    return settings;
  }
  const double tokens = training.seq_len.value_or(1);
  settings = {{"training.num_tokens_per_microbatch_per_dp_rank", micro_batch * tokens},
              {"training.num_tokens_per_train_step", layout.global_batch() * tokens}};
  if (has_pipeline) settings.emplace_back("parallelism.num_pp_microbatches", at_once);
  return settings;
}

Node::Map torchtitan_recomputation(const JobLayout& layout, TitanConfig config) {
  const auto [share, selective] = *layout.training.checkpointing;
  if (config == TitanConfig::recipe) {
    if (share == 0) return {{"activation_remat", "None"}};
    // The nearest to the older selective mode, which keeps attention and every second product.
    return {{"activation_remat", selective
                                     ? R"(ActivationRematConfig(save_regions=["*inner_attention", )"
                                       R"("*wqkv.linear", "*w2.linear"]))"
                                     : "FullActivationRematConfig()"}};
  }
  const int every = share > 0 ? static_cast<int>(std::min(1 / share + 1e-3, 1e4)) : 0;
  if (!selective && every <= 1)
    return {{"activation_checkpoint.mode", share > 0 ? "full" : "none"}};
  return {{"activation_checkpoint.mode", "selective"},
          {"activation_checkpoint.selective_ac_option", selective ? "op" : std::to_string(every)}};
}

std::vector<int> torchtitan_chunks(int layers, int chunks, int first, int last) {
  const int weight = layers + first + last;
  if (chunks < 2 || weight / chunks < std::max({1, first, last})) return {};
  std::vector<int> counts(chunks, weight / chunks);
  for (int chunk = 0; chunk < weight % chunks; ++chunk) ++counts[chunk];
  counts.front() -= first;
  counts.back() -= last;
  return counts;
}

std::string titan_literal(const Node& value, TitanConfig config) {
  if (value.list()) {
    std::vector<std::string> items;
    items.reserve(value.list()->size());
    for (const Node& item : *value.list()) items.push_back(titan_literal(item, config));
    return fmt::format("[{}]", joined(items, ", "));
  }
  if (value.number()) return fmt::format("{:.0f}", *value.number());
  if (config == TitanConfig::recipe && !value.text())
    return value.is_null() ? "None" : *value.boolean() ? "True" : "False";
  return std::string(trimmed(json_text(value, Layout::one_line)));
}

std::string recipe_import(std::string_view name) {
  for (const auto& [module, names] : recipe_modules) {
    if (std::ranges::count(split(names, " "), name) > 0)
      return fmt::format("from torchtitan.{} import {}", module, name);
  }
  return {};
}

}  // namespace stepsim::formats
