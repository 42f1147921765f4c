#include <array>

#include "formats/jobs/front_end.hpp"

namespace stepsim::formats::jobs {
namespace {

constexpr auto llama_factory_spellings = std::to_array<Spelling>({
    {"training.seq_len", "*", "cutoff_len=*"},
    {"training.precision", "pure-bf16", "fp16?=false pure_bf16=true"},
    {"training.precision", "bf16-amp", "fp16?=false pure_bf16?=false bf16=true"},
    {"training.attention", "flash2", "flash_attn=fa2"},
    {"training.attention", "flash3", "flash_attn=fa3"},
    {"training.attention", "sdpa", "flash_attn=sdpa"},
    {"training.attention", "eager", "flash_attn=disabled"},
    {"training.checkpointing", "full",
     "gradient_checkpointing?=true disable_gradient_checkpointing=false"},
    {"training.checkpointing", "none",
     "gradient_checkpointing?=false disable_gradient_checkpointing=true"},
    {"training.fused_loss", "*", "enable_liger_kernel=*"},
    {"training.fused_norm", "*", "enable_liger_kernel=*"},
    {"training.peft.method", "lora", "finetuning_type=lora"},
    {"training.peft.method", "none", "finetuning_type=full"},
    {"training.peft.rank", "*", "lora_rank=*"},
    {"training.peft.targets", "all-linear", "lora_target=all"},
    {"training.peft.targets", "*", "lora_target=*"},
    {"training.quantization", "nf4", "quantization_method?=bnb quantization_bit=4"},
    {"training.quantization", "int8", "quantization_bit=8"},
    {"training.image_pixels", "*", "image_max_pixels=*"},
    {"data.packing", "*", "packing=*"},
    {"data.preprocess.cached", "true", "overwrite_cache?=false tokenized_path=tokenized_data"},
});

bool is_llama_factory(const Sheet& settings, std::string_view program) {
  return holds(program, "llamafactory") || holds(program, "train_bash") ||
         settings.written({"finetuning_type", "lora_target"}) ||
         (settings.written({"template", "cutoff_len"}) &&
          settings.written({"model_name_or_path"}) && settings.written({"stage", "dataset"}));
}

void read_llama_factory(Job& job) {
  Sheet& settings = job.settings;
  if (settings.word({"stage"}) == "pt") settings.add_defaults("packing=true");
  // It turns checkpointing on by itself, whatever the Trainer's own flag says.
  if (!settings.first_on({"gradient_checkpointing"}))
    settings.entries["gradient_checkpointing"] = {"gradient_checkpointing", "true"};
  read_trainer_settings(job, "fp32");  // It casts whatever trains to fp32.
}

}  // namespace

const FrontEnd llama_factory{
    .name = "llama-factory",
    .command = "llamafactory-cli train",
    .defaults =
        "stage=sft finetuning_type=lora lora_rank=8 lora_target=all cutoff_len=2048 "
        "quantization_method=bnb eval_strategy=no",
    .recognises = is_llama_factory,
    .read = read_llama_factory,
    .spellings = llama_factory_spellings,
    .base = &trainer};

}  // namespace stepsim::formats::jobs
