#include "formats/layouts/megatron.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

namespace stepsim::formats {
namespace {

bool uses_megatron_fsdp(const Training& training) {
  const Strategy strategy = training.strategy.value_or(Strategy::ddp);
  return strategy >= Strategy::zero2 && strategy <= Strategy::hsdp;
}

bool are_alike(std::span<const int> chunks) {
  return std::ranges::adjacent_find(chunks, std::not_equal_to{}) == chunks.end();
}

std::string layout_text(std::span<const int> chunks) {
  const auto layers = [](int count) {
    return count < 3 ? std::string(count, 't') : fmt::format("t*{}", count);
  };
  std::string text = 'E' + layers(chunks.front()) + '|';
  for (std::size_t index = 1; index + 1 < chunks.size();) {
    std::size_t alike = 1;
    while (index + alike + 1 < chunks.size() && chunks[index + alike] == chunks[index]) ++alike;
    text += alike == 1 ? layers(chunks[index]) + '|'
                       : fmt::format("({}|)*{},", layers(chunks[index]), alike);
    index += alike;
  }
  return text + layers(chunks.back()) + 'L';
}

/// Writes out each "(...)*n" or, if not `groups`, each "x*n". Empty once that is too long.
std::string unrolled(std::string_view text, bool groups) {
  constexpr std::size_t longest = 4UL * most_pipeline_parts;
  std::string all;
  while (!text.empty() && all.size() <= longest) {
    const bool is_group = groups && text.front() == '(';
    const std::size_t star = is_group ? std::min(text.find(')'), text.size() - 1) + 1 : 1;
    if (is_group != groups || !text.substr(star).starts_with('*')) {
      all += text.substr(0, star);
      text.remove_prefix(star);
      continue;
    }
    std::size_t count = 0;
    std::size_t end = star + 1;
    for (; end < text.size() && text[end] >= '0' && text[end] <= '9'; ++end)
      count = std::min(10 * count + (text[end] - '0'), longest + 1);
    for (; count > 0 && all.size() <= longest; --count)
      all += is_group ? text.substr(1, star - 2) : text.substr(0, 1);
    text.remove_prefix(end);
  }
  return all.size() > longest ? "" : all;
}

}  // namespace

Node::Map megatron_degrees(const JobLayout& layout) {
  const Training& training = layout.training;
  const Degrees degrees = layout.degrees();
  const bool splits_sequence = degrees.tensor > 1 && training.sequence_parallel == true;
  const int expert_tensor = training.expert_tensor_parallel.value_or(degrees.tensor);
  return {
      {"tensor_model_parallel_size", degrees.tensor},
      {"sequence_parallel", only_if(splits_sequence)},
      {"tp_comm_overlap", only_if(splits_sequence && training.overlap_tensor_comm == true)},
      {"context_parallel_size", degrees.context},
      {"cp_comm_type",
       only_if(degrees.context > 1 && training.context_method == ContextMethod::ulysses, "a2a")},
      {"expert_model_parallel_size", degrees.expert},
      {"expert_tensor_parallel_size",
       only_if(degrees.expert > 1 && degrees.tensor * expert_tensor > 1, expert_tensor)}};
}

Node::Map megatron_stages(const JobLayout& layout) {
  const std::vector<int> chunks = layout.chunks();
  const bool is_even = are_alike(chunks);
  const bool interleaves = layout.virtual_stages() > 1;
  const bool has_plain_ends = !is_even && !interleaves && std::ranges::min(chunks) > 0 &&
                              are_alike(std::span(chunks).subspan(1, chunks.size() - 2));
  return {{"pipeline_model_parallel_size", layout.degrees().stages},
          {"num_layers_per_virtual_pipeline_stage",
           interleaves && is_even && !chunks.empty() ? Node(chunks.front()) : Node{}},
          {"num_virtual_stages_per_pipeline_rank",
           only_if(interleaves && chunks.empty(), layout.virtual_stages())},
          {"decoder_first_pipeline_num_layers", has_plain_ends ? Node(chunks.front()) : Node{}},
          {"decoder_last_pipeline_num_layers", has_plain_ends ? Node(chunks.back()) : Node{}},
          {"pipeline_model_parallel_layout",
           is_even || has_plain_ends ? Node{} : Node(layout_text(chunks))},
          {"account_for_embedding_in_pipeline_split", {}},
          {"account_for_loss_in_pipeline_split", {}}};
}

Node::Map megatron_batch(const JobLayout& layout) {
  return {{"micro_batch_size", *layout.training.micro_batch},
          {"global_batch_size", layout.global_batch()}};
}

double megatron_gradient_bytes(const Training& training) {
  const Precision precision = training.precision.value_or(Precision::fp32);
  const bool is_fp16 = precision == Precision::fp16 || precision == Precision::fp16_amp ||
                       precision == Precision::pure_fp16;
  const ReduceType usual = is_fp16 ? ReduceType::fp16 : ReduceType::fp32;
  return training.reduce_dtype.value_or(usual) == ReduceType::fp32 ? 4 : 2;
}

Node::Map megatron_sharding(const JobLayout& layout) {
  const Training& training = layout.training;
  const bool is_fsdp = uses_megatron_fsdp(training);
  const bool is_torch = is_fsdp && training.fsdp_version == 2;
  const bool is_own = is_fsdp && !is_torch;
  const bool keeps_weights =
      training.strategy == Strategy::zero2 || training.strategy == Strategy::fsdp_grad_op;
  const bool shards_optimizer = is_own || training.strategy == Strategy::zero1;
  const bool has_groups = shards_optimizer && (!is_fsdp || training.strategy == Strategy::hsdp);
  const int groups =
      has_groups ? layout.replicas() / training.shard_group.value_or(layout.replicas()) : 1;
  const bool overlaps = training.overlap_comm == true && !is_torch;
  const double bucket =
      training.bucket_size.value_or({}).value() / megatron_gradient_bytes(training);

  Node::Map settings{
      {"use_distributed_optimizer", only_if(shards_optimizer)},
      {"num_distributed_optimizer_instances", only_if(groups > 1, groups)},
      {"use_megatron_fsdp", only_if(is_own)},
      {"use_custom_fsdp", {}},
      {"data_parallel_sharding_strategy",
       only_if(is_own, keeps_weights ? "optim_grads" : "optim_grads_params")},
      {"use_torch_fsdp2", only_if(is_torch)},
      {"torch_fsdp2_no_reshard_after_forward", only_if(is_torch && keeps_weights)},
      {"overlap_grad_reduce", only_if(overlaps)},
      {"overlap_param_gather", only_if(overlaps && shards_optimizer)},
      {"ddp_bucket_size", only_if(overlaps && !is_fsdp && training.bucket_size.stated(),
                                  std::max(1.0, std::round(bucket)))},
      {"grad_reduce_in_bf16", only_if(training.reduce_dtype == ReduceType::bf16)}};
  if (is_own) settings.emplace_back("ckpt_format", "fsdp_dtensor");
  if (is_torch) settings.emplace_back("no_gradient_accumulation_fusion", true);
  if (training.bucket_size.stated()) settings.emplace_back("ddp_num_buckets", Node{});
  if (!overlaps || !shards_optimizer)
    settings.emplace_back("overlap_param_gather_with_optimizer_step", Node{});
  if (!shards_optimizer && !is_torch) {
    settings.insert(settings.end(),
                    {{"fp8_param_gather", {}}, {"use_precision_aware_optimizer", {}}});
  }
  return settings;
}

Node::Map megatron_offload(const JobLayout& layout) {
  const Training& training = layout.training;
  // Megatron refuses the first without its distributed optimizer, and the second with
  // recomputation.
  const bool optimizer =
      training.offload.optimizer != OffloadTarget::none && training.strategy == Strategy::zero1;
  const bool activations = training.offload.activations != OffloadTarget::none &&
                           training.checkpointing->share_of_layers == 0 && layout.layers > 1;
  Node::Map settings{{"optimizer_cpu_offload", only_if(optimizer)},
                     {"cpu_offloading_num_layers", only_if(activations, layout.layers - 1)}};
  if (optimizer) settings.emplace_back("use_precision_aware_optimizer", true);
  return settings;
}

Node::Map megatron_recomputation(const JobLayout& layout) {
  const auto [share, selective] = *layout.training.checkpointing;
  const bool whole_layers = share > 0 && !selective;
  const double in_chunk = 1.0 * layout.layers / layout.degrees().stages / layout.virtual_stages();
  return {
      {"recompute_granularity", only_if(share > 0, selective ? "selective" : "full")},
      {"recompute_method", only_if(whole_layers, share < 1 ? "block" : "uniform")},
      // Rounded up, so that it takes no more memory than was planned.
      {"recompute_num_layers",
       only_if(whole_layers, share < 1 ? std::max(1.0, std::ceil(share * in_chunk - 1e-3)) : 1)},
      {"recompute_activations", {}}};
}

Node::Map megatron_environment(const JobLayout& layout) {
  const Degrees degrees = layout.degrees();
  if (uses_megatron_fsdp(layout.training)) return {{"CUDA_DEVICE_MAX_CONNECTIONS", {}}};
  if (degrees.tensor == 1 && degrees.context == 1) return {};
  return {{"CUDA_DEVICE_MAX_CONNECTIONS", 1}};
}

std::vector<int> chunks_of_megatron_layout(const std::string& text) {
  std::string bare = text;
  std::erase(bare, ',');
  const std::string letters = unrolled(unrolled(bare, true), false);
  if (letters.empty() || letters.find_first_not_of("ELtm|") != std::string::npos) return {};
  std::vector<int> chunks{0};
  for (const char letter : letters) {
    if (letter == '|') chunks.push_back(0);
    if (letter == 't') ++chunks.back();
  }
  return chunks;
}

}  // namespace stepsim::formats
