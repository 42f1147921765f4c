#include "sim/job/recipe.hpp"

#include "sim/job/lengths.hpp"

namespace stepsim::sim {
namespace {

using workload::DType;

void choose_types(const Job& job, workload::Recipe& recipe) {
  const Precision precision = *job.training().precision;
  const bool sixteen = is_fp16(precision) || is_bf16(precision);
  const bool deepspeed = job.runtime == Runtime::zero || job.runtime == Runtime::zero3;
  const bool trainer = job.habits.always_autocasts;
  // Under DeepSpeed and FSDP, the Trainer's --bf16 turns the weights themselves to 16 bits.
  const bool casts_weights = trainer && (deepspeed || job.runtime == Runtime::fsdp);
  // The Trainer adds autocast in accelerator.prepare, which a model under nn.DataParallel skips.
  const bool loses_autocast = trainer && (deepspeed || job.runtime == Runtime::data_parallel);

  recipe.weights =
      sixteen && (casts_weights || !is_autocast(precision)) ? DType::half : DType::fp32;
  recipe.autocast = sixteen && (trainer || is_autocast(precision)) && !loses_autocast;
  recipe.adapters = trainer && !casts_weights ? DType::fp32 : recipe.weights;
  recipe.fp16 = is_fp16(precision);
  recipe.fp8 = precision == Precision::fp8;
  const Gpu& gpu = job.scenario.cluster.gpu_at(0);
  recipe.fp8_transposes = !job.uses_transformer_engine() ||
                          gpu.architecture < Architecture::blackwell ||
                          gpu.memory_kind != MemoryKind::hbm;
}

workload::Split split_of(const Job& job) {
  const Training& training = job.training();
  const Layout& layout = job.layout;
  return {.tensor = layout.tensor,
          .sequence = layout.tensor > 1 && training.sequence_parallel == true,
          .own_layers = job.habits.own_parallel_layers,
          .overlaps = training.overlap_tensor_comm == true,
          .own_tokens_first = job.habits.own_tokens_first && training.overlap_tensor_comm != true &&
                              training.precision != Precision::fp8,
          .context = layout.context,
          .context_method = training.context_method.value_or({}),
          .expert = layout.expert,
          .expert_tensor = layout.expert_tensor,
          .expert_imbalance = layout.expert > 1 ? *training.expert_imbalance : 1,
          .stages = layout.stages > 1};
}

}  // namespace

workload::Recipe recipe_of(const Job& job, Batch batch) {
  const Training& training = job.training();
  const Checkpointing checkpointing = *training.checkpointing;
  workload::Recipe recipe{.batch = *training.micro_batch * (job.has_reference_pass() ? 2 : 1),
                          .seq_len = padded_length(job, batch),
                          .target_len = training.target_len.value_or(0),
                          .image_size = training.image_size.value_or(0),
                          .images_per_sample = training.images_per_sample.value_or(0),
                          .image_pixels = training.image_pixels.value_or(0),
                          .train_vision = training.train_vision == true,
                          .channels_last = training.channels_last == true,
                          .tf32_convolutions = job.scenario.cluster.gpu_at(0).tf32.value() > 0,
                          .fused_attention = training.attention != Attention::eager,
                          .packs_sequences = job.habits.packs_sequences,
                          .padding_mask = true,
                          .transformers_code = training.framework == Framework::hf_trainer,
                          .fusion = job.habits.fusion,
                          .checkpointed_share = checkpointing.share_of_layers,
                          .recompute = checkpointing.selective ? job.habits.selective_recompute
                                                               : job.habits.full_recompute,
                          .peft = training.peft.method.value_or(PeftMethod::none),
                          .lora_rank = training.peft.rank.value_or(0),
                          .lora_targets = training.peft.targets.value_or({}),
                          .prefix_length = training.peft.length.value_or(0),
                          .quantization = *training.quantization};
  choose_types(job, recipe);
  recipe.split = split_of(job);
  recipe.fusion.norm = training.fused_norm == true;
  recipe.fusion.loss = training.fused_loss == true;
  recipe.fusion.chunked_head = recipe.fusion.loss && job.habits.fused_loss_takes_head;
  recipe.fusion.compiled = *training.compile;
  return recipe;
}

}  // namespace stepsim::sim
