// The Trainer of Transformers, and scripts of the user's own, whose flags mostly copy it.

#include <fmt/format.h>

#include <array>

#include "formats/jobs/front_ends/trainer/trainer.hpp"

namespace stepsim::formats::jobs {
namespace {

void read_degrees(Job& job) {
  const auto degree = [&](std::string_view key, Names names) {
    const Entry* entry = job.settings.find(names);
    if (!entry) entry = job.accelerate.find(names);
    if (job.number(key, entry) > 1) job.copy_number(key, entry);
  };
  degree("training.tensor_parallel",
         {"tensor_parallel_size", "tp_size", "parallelism_config.parallelism_config_tp_size"});
  degree("training.context_parallel",
         {"context_parallel_size", "sequence_parallel_size", "sequence_parallel_degree",
          "parallelism_config.parallelism_config_cp_size"});
  if (job.facts.contains("training.context_parallel") &&
      job.settings.find("sequence_parallel_size"))
    job.state("training.context_method", "ulysses", job.settings.find("sequence_parallel_size"));
}

/// `accelerator_config` may be a section, a file or JSON in a flag.
void read_synchronisation(Job& job) {
  const Entry* const named = job.settings.find("accelerator_config");
  if (!named) return;
  Sheet config;
  if (!named->is_section) job.load(config, *named);
  if (config.first_on({"gradient_accumulation_kwargs.sync_each_batch"}) ||
      job.settings.first_on({"accelerator_config.gradient_accumulation_kwargs.sync_each_batch"})) {
    job.state("training.sync_every_pass", true, named);
  }
}

// clang-format off
constexpr auto trainer_spellings = std::to_array<Spelling>({
  {"model", "*", "model_name_or_path=*"},
  {"training.micro_batch", "*", "per_device_train_batch_size=*"},
  {"training.grad_accum", "*", "gradient_accumulation_steps=*"},
  {"training.seq_len", "*", "max_length=*"},
  {"training.precision", "fp32", "bf16?=false fp16?=false tf32?=false torch_dtype|dtype?=float32"},
  {"training.precision", "tf32", "bf16?=false fp16?=false tf32=true torch_dtype|dtype?=float32"},
  {"training.precision", "bf16", "fp16?=false bf16=true torch_dtype|dtype?=bfloat16"},
  {"training.precision", "fp16", "bf16?=false fp16=true torch_dtype|dtype?=float16"},
  {"training.precision", "bf16-amp", "fp16?=false bf16=true torch_dtype|dtype?=float32"},
  {"training.precision", "fp16-amp", "bf16?=false fp16=true torch_dtype|dtype?=float32"},
  {"training.precision", "pure-bf16", "fp16?=false bf16=true dtype|torch_dtype=bfloat16"},
  {"training.attention", "flash2", "attn_implementation=flash_attention_2"},
  {"training.attention", "flash3", "attn_implementation=flash_attention_3"},
  {"training.attention", "sdpa", "attn_implementation=sdpa"},
  {"training.attention", "eager", "attn_implementation=eager"},
  {"training.checkpointing", "full", "gradient_checkpointing|activation_checkpointing=true"},
  {"training.checkpointing", "none", "gradient_checkpointing|activation_checkpointing=false"},
  {"training.optimizer", "adamw", "optim|optimizer=adamw_torch"},
  {"training.optimizer", "adamw-fused", "optim|optimizer=adamw_torch_fused"},
  {"training.optimizer", "adamw-8bit", "optim|optimizer=adamw_bnb_8bit"},
  {"training.optimizer", "adafactor", "optim|optimizer=adafactor"},
  {"training.optimizer", "sgd", "optim|optimizer=sgd"},
  {"training.optimizer", "lion", "optim|optimizer=lion_32bit"},
  {"training.compile", "*", "torch_compile|compile=*"},
  {"training.fused_loss", "*", "use_liger_kernel=*"},
  {"training.fused_norm", "*", "use_liger_kernel=*"},
  {"training.peft.method", "lora", "use_peft|use_lora|lora_enable=true"},
  {"training.peft.method", "none", "use_peft|use_lora|lora_enable=false"},
  {"training.peft.rank", "*", "lora_r=*"},
  {"training.peft.targets", "*", "lora_target_modules|target_modules=*"},
  {"training.quantization", "nf4", "load_in_8bit?=false load_in_4bit=true"},
  {"training.quantization", "int8", "load_in_4bit?=false load_in_8bit=true"},
  {"training.quantization", "none", "load_in_4bit?=false load_in_8bit?=false quantization_bit?="},
  {"training.max_steps", "*", "max_steps=*"},
  {"training.save.every_steps", "*", "save_strategy?=steps save_steps=*"},
  {"training.save.with_optimizer", "false", "save_only_model=true"},
  {"training.evaluation.every_steps", "*", "eval_strategy|evaluation_strategy=steps eval_steps=*"},
  {"training.evaluation.batch", "*", "per_device_eval_batch_size=*"},
  {"data.epochs", "*", "num_train_epochs=*"},
  {"data.workers", "*", "dataloader_num_workers=*"},
  {"data.persistent_workers", "*", "dataloader_persistent_workers=*"},
  {"data.group_by_length", "*", "group_by_length=*"},
  {"data.padding", "longest", "pad_to_max_length=false"},
  {"data.preprocess.processes", "*", "preprocessing_num_workers=*"},
});
// clang-format on

bool is_trainer(const Sheet& settings, std::string_view program) {
  const bool has_own_loop = holds(program, "no_trainer") || settings.written({"zero_stage"});
  return !has_own_loop &&
         settings.written({"per_device_train_batch_size", "per_gpu_train_batch_size",
                           "model_name_or_path", "num_train_epochs", "do_train"});
}

}  // namespace

void read_trainer_settings(Job& job, std::string_view weights) {
  const bool has_accelerate = job.told.launcher == "accelerate" || !job.accelerate.entries.empty();
  if (job.front_end != &own_script || has_accelerate) {
    job.state("training.framework", "hf-trainer");
  } else if (job.script_file) {
    job.state("training.framework",
              job.settings.find({"accumulate_grad_batches", "trainer.devices"}) ? "lightning"
                                                                                : "pytorch");
  }
  read_trainer_model(job);
  read_objective(job);
  read_degrees(job);
  read_batch(job);
  read_lengths(job);
  read_kernels(job);
  read_adapters(job);
  read_schedule(job);
  read_strategy(job);
  read_precision(job, weights);
  read_deepspeed_bucket(job);
  read_synchronisation(job);
  const Entry* const bucket = job.settings.find("ddp_bucket_cap_mb");
  if (job.text("training.strategy") == "ddp" && job.number("training.bucket_size", bucket) > 0)
    job.state("training.bucket_size", fmt::format("{}MiB", *bucket->number()), bucket);
}

const FrontEnd own_script{.name = "script",
                          .read = [](Job& job) { read_trainer_settings(job, ""); }};

const FrontEnd trainer{
    .name = "trainer",
    .defaults =
        "per_device_train_batch_size=8 per_device_eval_batch_size=8 gradient_accumulation_steps=1 "
        "num_train_epochs=3 gradient_checkpointing=false optim=adamw_torch_fused "
        "dataloader_num_workers=0 "
        "save_strategy=steps save_steps=500 logging_steps=500 preprocessing_num_workers=1",
    .recognises = is_trainer,
    .read =
        [](Job& job) {
          job.settings.add_defaults("eval_strategy=no");
          read_trainer_settings(job, "");
        },
    .spellings = trainer_spellings};

}  // namespace stepsim::formats::jobs
