#include <array>

#include "formats/jobs/front_end.hpp"

namespace stepsim::formats::jobs {
namespace {

constexpr auto axolotl_spellings = std::to_array<Spelling>({
    {"model", "*", "base_model=*"},
    {"training.micro_batch", "*", "micro_batch_size=*"},
    {"training.seq_len", "*", "sequence_len=*"},
    {"training.precision", "pure-bf16", "fp16?=false bf16=true"},
    {"training.attention", "flash2",
     "flash_attention?= sdp_attention?= eager_attention?= attn_implementation=flash_attention_2"},
    {"training.attention", "sdpa",
     "flash_attention?= sdp_attention?= eager_attention?= attn_implementation=sdpa"},
    {"training.optimizer", "adamw", "optimizer=adamw_torch"},
    {"training.optimizer", "adamw-fused", "optimizer=adamw_torch_fused"},
    {"training.optimizer", "adamw-8bit", "optimizer=adamw_bnb_8bit"},
    {"training.optimizer", "adafactor", "optimizer=adafactor"},
    {"training.fused_loss", "true",
     "plugins+=axolotl.integrations.liger.LigerPlugin liger_fused_linear_cross_entropy=true"},
    {"training.fused_loss", "false",
     "liger_fused_linear_cross_entropy?=false cut_cross_entropy?=false"},
    {"training.fused_norm", "true",
     "plugins+=axolotl.integrations.liger.LigerPlugin liger_rms_norm=true"},
    {"training.fused_norm", "false", "liger_rms_norm?=false"},
    {"training.offload.activations", "cpu", "activation_offloading=true"},
    {"training.offload.activations", "none", "activation_offloading=false"},
    {"training.peft.method", "lora", "adapter=lora"},
    {"training.peft.method", "none", "adapter?="},
    {"training.peft.targets", "all-linear", "lora_target_linear=true"},
    {"training.peft.targets", "*", "lora_target_linear?=false lora_target_modules=*"},
    {"training.quantization", "nf4", "load_in_8bit?=false load_in_4bit=true adapter=qlora"},
    {"training.quantization", "int8", "load_in_4bit?=false load_in_8bit=true adapter=lora"},
    {"training.quantization", "none", "load_in_4bit?=false load_in_8bit?=false adapter?=lora"},
    {"data.epochs", "*", "num_epochs=*"},
    {"data.packing", "*", "sample_packing=*"},
    {"data.padding", "longest", "pad_to_sequence_len=false"},
    {"data.preprocess.processes", "*", "dataset_num_proc=*"},
    {"data.preprocess.cached", "true", "dataset_prepared_path=last_run_prepared"},
});

bool is_axolotl(const Sheet& settings, std::string_view program) {
  const Entry* const model = settings.written({"base_model"});
  return holds(program, "axolotl") || (model && model->form == Form::config);
}

void read_axolotl(Job& job) {
  for (const char* trainers :
       {"save_steps", "per_device_eval_batch_size", "preprocessing_num_workers"}) {
    if (!job.settings.written({trainers}))
      job.settings.entries.erase(trainers);  // Not its defaults.
  }
  const Entry* const plugins = job.settings.find("plugins");
  if (plugins && holds(plugins->value, "CutCrossEntropy"))
    job.settings.add_defaults("cut_cross_entropy=true");
  read_trainer_settings(job, job.settings.word({"bf16"}) == "false" ? "" : "bf16");
}

}  // namespace

const FrontEnd axolotl{.name = "axolotl",
                       .command = "axolotl train",
                       .defaults =
                           "sequence_len=512 bf16=auto per_device_train_batch_size=1 "
                           "num_train_epochs=1 save_strategy=epoch",
                       .recognises = is_axolotl,
                       .read = read_axolotl,
                       .spellings = axolotl_spellings,
                       .base = &trainer};

}  // namespace stepsim::formats::jobs
