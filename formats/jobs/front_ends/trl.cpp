#include <array>

#include "formats/jobs/front_end.hpp"

namespace stepsim::formats::jobs {
namespace {

constexpr auto trl_spellings = std::to_array<Spelling>({
    {"training.precision", "fp32", "bf16=false fp16?=false tf32?=false torch_dtype|dtype?=float32"},
    {"training.precision", "tf32", "bf16=false fp16?=false tf32=true torch_dtype|dtype?=float32"},
    {"training.offload.activations", "cpu", "activation_offloading=true"},
    {"training.offload.activations", "none", "activation_offloading=false"},
    {"data.packing", "*", "packing=*"},
    {"data.padding_free", "*", "padding_free=*"},
    {"data.preprocess.processes", "*", "dataset_num_proc=*"},
});

bool is_trl(const Sheet& settings, std::string_view program) {
  return program.starts_with("trl") || holds(program, "/trl/") ||
         settings.written({"use_peft", "dataset_text_field", "dataset_mixture", "dataset_mixer"});
}

void read_trl(Job& job) {
  if (const Entry* stock =
          job.accelerate.find("unread_config")) {  // `trl --accelerate_config zero3`
    if (is_one_of(stock->value, {"zero1", "zero2", "zero3"}))
      job.accelerate.add_defaults("distributed_type=deepspeed mixed_precision=bf16 zero_stage=" +
                                  stock->value.substr(4));
    if (is_one_of(stock->value, {"fsdp1", "fsdp2"}))
      job.accelerate.add_defaults("distributed_type=fsdp mixed_precision=bf16 fsdp_version=" +
                                  stock->value.substr(4));
  }
  read_trainer_settings(job, "fp32");
}

}  // namespace

const FrontEnd trl{
    .name = "trl",
    .command = "trl sft --config",
    .defaults =
        "bf16=true gradient_checkpointing=true max_length=1024 use_peft=false lora_r=16 "
        "lora_target_modules=q_proj,v_proj eval_strategy=no",
    .recognises = is_trl,
    .read = read_trl,
    .spellings = trl_spellings,
    .base = &trainer};

}  // namespace stepsim::formats::jobs
