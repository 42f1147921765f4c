#include <fmt/format.h>

#include <array>

#include "core/error.hpp"
#include "core/words.hpp"
#include "formats/jobs/front_end.hpp"

namespace stepsim::formats::jobs {
namespace {

struct Row {
  std::string_view names;
  std::string_view effect;
};

// clang-format off
constexpr auto front_end_rows = std::to_array<Row>({
  {"use_unsloth unsloth unsloth_lora_mlp unsloth_lora_qkv unsloth_lora_o unsloth_cross_entropy_loss unsloth_rms_norm unsloth_rope",
   "Unsloth's kernels are faster and take less memory"},
  {"use_unsloth_gc", "it moves saved activations to the host, which takes less GPU memory"},
  {"use_dora peft_use_dora model.use_dora dora", "DoRA is slower than LoRA, and takes more memory"},
  {"use_galore use_apollo use_badam use_adam_mini use_muon lisa_activated_layers lisa_n_layers",
   "it changes the optimizer's time and memory"},
  {"lora_mlp_kernel lora_qkv_kernel lora_o_kernel", "fused LoRA kernels are faster and take less memory"},
  {"modules_to_save lora_modules_to_save additional_target",
   "these modules train in full, which takes more memory and traffic"},
  {"freeze_parameters freeze_parameters_ratio unfrozen_parameters freeze_llm freeze_backbone tune_mm_mlp_adapter freeze_language_model use_llama_pro",
   "only part of the model trains, which is faster and takes less memory"},
  {"layers_to_transform peft_layers_to_transform", "only some layers have adapters, which is a little faster"},
  {"shift_attn s2_attention", "shifted sparse attention is faster on long texts"},
  {"mixture_of_depths", "tokens skip layers, which is faster"},
  {"auto_find_batch_size", "the Trainer lowers the batch until it fits"},
  {"predict_with_generate", "evaluation generates text, which takes far longer than is simulated"},
  {"torch_empty_cache_steps", "emptying the allocator's cache slows those steps"},
  {"optimizer_in_bwd", "each gradient is freed at once, which takes less memory"},
  {"tiled_mlp", "the MLP runs in slices, which takes less memory"},
  {"teacher_model kd_trainer teacher_model._component_", "the teacher's forward pass adds time and memory"},
  {"qat quantizer._component_", "simulated quantization adds time"},
  {"use_kt use_mca", "another engine runs the model"},
  {"precompute_ref_log_probs", "the reference model runs before training, so steps are faster"},
  {"upcast_layernorm upcast_lmhead_output", "fp32 norms or logits take more memory"},
  {"mtp_num_layers", "multi-token prediction adds layers"},
  {"overlap_moe_expert_parallel_comm moe_enable_deepep moe_shared_expert_overlap", "it hides or shortens the experts' all-to-all, which is faster"},
  {"moe_expert_capacity_factor moe_pad_expert_input_to_capacity", "tokens are dropped or padded to a capacity, which changes the experts' work"},
  {"use_tp_pp_dp_mapping", "ranks are placed otherwise, so other traffic crosses the network"},
  {"ddp_find_unused_parameters find_unused_parameters", "DDP walks the autograd graph in every pass, which is a little slower"},
  {"fp4_format", "4-bit products are faster"},
  {"fp8_param_gather quantize.linear.float8.enable_fsdp_float8_all_gather float8.enable_fsdp_float8_all_gather", "weights are gathered in fp8, which sends and holds fewer bytes"},
  {"fine_grained_activation_offloading", "it moves saved activations to the host, which takes less GPU memory"},
  {"rampup_batch_size step_batch_size_schedule", "the batch changes during the run"},
  {"no_overlap_p2p_communication", "a stage waits for its messages, which is slower"},
  {"optimizer.early_step_in_backward", "each gradient is freed at once, which takes less memory"},
  {"parallelism.disable_loss_parallel", "every GPU holds all logits, which takes more memory"},
  {"validation.enable validation.enabled", "validation adds to the run's time"},
  {"enable_cuda_graph cuda_graph_impl", "CUDA graphs save launch time"},
  {"exp_avg_dtype exp_avg_sq_dtype main_params_dtype", "optimizer state in fewer bits takes less memory"},
});

constexpr auto deepspeed_rows = std::to_array<Row>({
  {"zero_optimization.zero_quantized_weights zero_optimization.zero_quantized_gradients",
   "ZeRO++ sends fewer bytes"},
  {"zero_optimization.mics_shard_size", "MiCS shards within groups, with less traffic between nodes"},
  {"zero_optimization.offload_optimizer.super_offload zero_optimization.zenflow",
   "it overlaps the CPU's optimizer with the GPU's work"},
  {"activation_checkpointing.cpu_checkpointing activation_checkpointing.partition_activations",
   "where the model uses DeepSpeed's checkpointing, it takes less GPU memory"},
  {"compile.deepcompile", "DeepCompile reschedules the collectives"},
  {"tensor_parallel.autotp_size", "the matrices are split among GPUs; state training.tensor_parallel"},
  {"sparse_attention", "sparse attention is faster on long texts"},
});
// clang-format on

void leave_out_all(Job& job, const Sheet& sheet, std::span<const Row> rows) {
  for (const Row& row : rows) {
    for (const std::string& name : split(row.names, " "))
      job.leave_out(sheet.first_on({name}), row.effect);
  }
}

}  // namespace

void refuse_reinforcement(const Job& job, std::string_view method, const Entry* entry) {
  for (const std::string& word : split(lower_case(method), "/._- ")) {
    if (!is_one_of(word, {"ppo", "grpo", "rloo", "gspo", "dapo", "gdpo"})) continue;
    throw InputError(
        "", fmt::format("this job trains with {}, which is not simulated", quote(word)),
        "most of its time goes to generating text; stepsim covers supervised training and DPO",
        entry || !job.script_file ? job.place(entry) : job.script_file->path);
  }
}

void read_unmodelled(Job& job) {
  leave_out_all(job, job.settings, front_end_rows);
  leave_out_all(job, job.deepspeed, deepspeed_rows);
  if (job.settings.word({"tuner_backend"}) == "unsloth")
    job.leave_out(job.settings.find("tuner_backend"), front_end_rows.front().effect);
  if (job.settings.word({"transformer_impl"}) == "local")
    job.leave_out(job.settings.find("transformer_impl"),
                  "without Transformer Engine's fused kernels the job is slower");
  if (const Entry* share = job.deepspeed.find("zero_optimization.offload_optimizer.ratio");
      share && share->number().value_or(1) < 1)
    job.leave_out(
        share,
        "part of the optimizer stays on the GPU, which is faster and takes more of its memory");
  for (const Sheet* sheet : {&job.accelerate, &job.fsdp, &job.settings}) {
    const Entry* const prefetch =
        sheet->find({"fsdp_config.fsdp_backward_prefetch", "fsdp_config.backward_prefetch",
                     "fsdp_backward_prefetch", "backward_prefetch"});
    if (prefetch && prefetch->word() == "no_prefetch" &&
        holds(job.text("training.strategy"), "sdp"))
      job.leave_out(prefetch,
                    "without prefetching, gathers do not overlap backward, which is slower");
  }
  if (job.accelerate.word({"distributed_type"}) == "megatron_lm")
    job.leave_out(job.accelerate.find("distributed_type"),
                  "its parallelism is not read; state training.tensor_parallel and its likes");
}

}  // namespace stepsim::formats::jobs
