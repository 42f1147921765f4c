#include <array>

#include "formats/jobs/front_end.hpp"

namespace stepsim::formats::jobs {
namespace {

constexpr auto torchtune_spellings = std::to_array<Spelling>({
    {"training.micro_batch", "*", "batch_size=*"},
    {"training.grad_accum", "*", "gradient_accumulation_steps=*"},
    {"training.seq_len", "*", "tokenizer.max_seq_len=*"},
    {"training.precision", "pure-bf16", "dtype=bf16"},
    {"training.precision", "fp32", "dtype=fp32"},
    {"training.strategy", "fsdp", "fsdp_reshard_after_forward?=true"},
    {"training.strategy", "fsdp-grad-op", "fsdp_reshard_after_forward=false"},
    {"training.offload.params", "cpu", "fsdp_cpu_offload=true"},
    {"training.offload.params", "none", "fsdp_cpu_offload=false"},
    {"training.offload.activations", "cpu", "enable_activation_offloading=true"},
    {"training.offload.activations", "none", "enable_activation_offloading=false"},
    {"training.checkpointing", "full", "enable_activation_checkpointing=true"},
    {"training.checkpointing", "none", "enable_activation_checkpointing=false"},
    {"training.compile", "*", "compile=*"},
    {"training.optimizer", "adamw",
     "optimizer._component_=torch.optim.AdamW optimizer.fused?=false"},
    {"training.optimizer", "adamw-fused",
     "optimizer._component_=torch.optim.AdamW optimizer.fused=true"},
    {"training.optimizer", "adamw-8bit",
     "optimizer._component_=bitsandbytes.optim.PagedAdamW8bit optimizer.fused?="},
    {"training.fused_loss", "true",
     "loss._component_=torchtune.modules.loss.LinearCrossEntropyLoss"},
    {"training.peft.rank", "*", "model.lora_rank=*"},
    {"data.epochs", "*", "epochs=*"},
    {"data.packing", "*", "dataset.packed=*"},
});

bool is_torchtune(const Sheet& settings, std::string_view) {
  return settings.written({"model._component_"}) != nullptr;
}

/// OmegaConf's `${other.key}`, where that is the whole value.
void follow_references(Sheet& settings) {
  for (auto& [name, entry] : settings.entries) {
    if (!entry.value.starts_with("${") || !entry.value.ends_with('}')) continue;
    if (const Entry* other = settings.find(entry.value.substr(2, entry.value.size() - 3)))
      entry.value = other->value;
  }
}

void read_torchtune_model(Job& job) {
  const Sheet& settings = job.settings;
  const Entry* const builder = job.known("model", settings.find({"model._component_", "model"}));
  if (!builder) return;
  const std::string name = builder->value.substr(builder->value.rfind('.') + 1);
  job.state("model", name, builder);
  if (!name.starts_with("lora_") && !name.starts_with("qlora_")) return;

  job.state("training.peft.method", "lora", builder);
  job.copy_number("training.peft.rank", settings.find("model.lora_rank"));
  if (name.starts_with('q') || settings.first_on({"model.quantize_base"}))
    job.state("training.quantization", "nf4", builder);
  const Entry* const attention = settings.find("model.lora_attn_modules");
  Node::List targets;
  for (const std::string& module : attention ? attention->items() : std::vector<std::string>{})
    targets.emplace_back(module == "output_proj" ? "o_proj" : module);
  if (settings.first_on({"model.apply_lora_to_mlp"}))
    targets.insert(targets.end(), {"gate_proj", "up_proj", "down_proj"});
  if (settings.first_on({"model.apply_lora_to_output"})) targets.emplace_back("lm_head");
  if (!targets.empty()) job.state("training.peft.targets", std::move(targets), attention);
}

/// The recipe picks the strategy: the distributed ones use FSDP2.
void read_sharding(Job& job) {
  const Sheet& settings = job.settings;
  const Entry* const degree = settings.find("tensor_parallel_dim");
  if (job.number("training.tensor_parallel", degree) > 1)
    job.copy_number("training.tensor_parallel", degree);
  if (holds(job.program, "single_device")) return job.state("training.strategy", "single");
  if (!holds(job.program, "distributed") && job.amount("cluster.gpus_per_node").value_or(1) == 1)
    return;
  const Entry* const reshards = settings.find("fsdp_reshard_after_forward");
  job.state("training.strategy", reshards && !reshards->is_on() ? "fsdp-grad-op" : "fsdp",
            reshards);
  if (const Entry* offload = settings.first_on({"fsdp_cpu_offload"})) {
    job.state("training.offload.params", "cpu", offload);
    job.state("training.offload.optimizer", "cpu", offload);
  }
}

void read_torchtune(Job& job) {
  follow_references(job.settings);
  const Sheet& settings = job.settings;
  const Entry* const loss = settings.find("loss._component_");
  const std::string loss_name = loss ? loss->word() : "";
  refuse_reinforcement(job, shell::base_name(job.program), nullptr);
  if (holds(loss_name, "ppoloss") || holds(loss_name, "grpo"))
    refuse_reinforcement(job, holds(loss_name, "grpo") ? "grpo" : "ppo", loss);

  job.state("training.framework", "torchtune");
  read_torchtune_model(job);
  read_sharding(job);
  if (holds(loss_name, "dpo")) job.state("training.objective", "dpo", loss);
  if (holds(loss_name, "linearcrossentropy") || holds(loss_name, "chunked"))
    job.state("training.fused_loss", true, loss);
  job.copy_number("training.micro_batch", settings.find("batch_size"));
  job.copy_number("training.grad_accum", settings.find("gradient_accumulation_steps"));
  job.copy_number("training.seq_len",
                  settings.find({"tokenizer.max_seq_len", "dataset.max_seq_len"}));
  const Entry* const packed = settings.first_on({"dataset.packed", "dataset.0.packed"});
  job.state("data.padding", packed ? "fixed" : "longest", settings.find("dataset.packed"));
  job.copy_switch("data.packing", packed);
  job.copy_number("data.epochs", settings.find("epochs"));
  job.leave_out(settings.first_on({"max_steps_per_epoch"}),
                "an epoch may end early, so the run may be shorter");
  job.state("training.save.per_epoch", 1);

  // It keeps no fp32 copy.
  if (const Entry* type = job.known("training.precision", settings.find("dtype")))
    job.state("training.precision", holds(type->word(), "32") ? "fp32" : "pure-bf16", type);
  if (const Entry* fp8 = settings.first_on({"enable_fp8_training"}))
    job.state("training.precision", "fp8", fp8);
  const Entry* const recompute = settings.find("enable_activation_checkpointing");
  if (const auto on = job.is_on("training.checkpointing", recompute))
    job.state("training.checkpointing", *on ? "full" : "none", recompute);
  if (const Entry* offload = settings.first_on({"enable_activation_offloading"}))
    job.state("training.offload.activations", "cpu", offload);
  job.copy_switch("training.compile", settings.find("compile"));
  read_optimizer(job, settings.find({"optimizer._component_", "optimizer"}));
  if (const Entry* fused = settings.first_on({"optimizer.fused"});
      fused && job.text("training.optimizer") == "adamw")
    job.state("training.optimizer", "adamw-fused", fused);
}

}  // namespace

const FrontEnd torchtune{
    .name = "torchtune",
    .command = "tune run",
    .defaults =
        "gradient_accumulation_steps=1 model.lora_rank=8 enable_activation_checkpointing=false",
    .recognises = is_torchtune,
    .read = read_torchtune,
    .spellings = torchtune_spellings};

}  // namespace stepsim::formats::jobs
