// The Trainer of Transformers, and scripts of the user's own, whose flags mostly copy it.

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/words.hpp"
#include "formats/jobs/front_end.hpp"

namespace stepsim::formats::jobs {
namespace {

void read_trainer_model(Job& job) {
  const Sheet& settings = job.settings;
  // In ms-swift, `model_name` is what the chatbot calls itself.
  const Entry* const model =
      job.front_end == &swift
          ? settings.find({"model", "model_id_or_path", "model_type"})
          : settings.find({"model_name_or_path", "base_model", "pretrained_model_name_or_path",
                           "model_path", "model_id", "model_name", "model", "pretrained_model",
                           "config_name", "arch", "a"});
  if (!model || model->is_section || model->is_bare) return;
  std::string name = model->value;
  if (model->unknown) {  // Of "$MODELS/Llama-2-7b-hf", enough is known.
    const std::size_t slash = name.find('/', name.rfind('?'));
    if (slash == std::string::npos || slash + 1 == name.size()) {
      job.known("model", model);
      return;
    }
    name.erase(0, slash + 1);
  }
  job.state("model", name, model);
}

void read_objective(Job& job) {
  const Entry* const method = job.settings.first_on({"rlhf_type", "rl", "stage", "task_type"});
  const std::string program = lower_case(shell::base_name(job.program));
  refuse_reinforcement(job, program, nullptr);
  if (method) refuse_reinforcement(job, method->word(), method);
  if (const Entry* samples = job.settings.first_on({"num_generations"}))
    refuse_reinforcement(job, "grpo", samples);

  const Entry by_name{.name = "program", .value = job.program, .form = Form::assignment};
  const Entry* const loss = job.settings.written({"pref_loss"});
  for (const std::string& word : split(method              ? method->word()
                                       : program == "rlhf" ? "dpo"
                                                           : program,
                                       "._-")) {
    if (!is_one_of(word, {"dpo", "ipo", "kto", "orpo", "simpo", "cpo", "rm", "reward"})) continue;
    job.state("training.objective", "dpo", method);
    const bool lacks_reference = loss && is_one_of(loss->word(), {"orpo", "simpo"});
    if (lacks_reference || !is_one_of(word, {"dpo", "ipo"}))
      job.leave_out(lacks_reference ? loss
                    : method        ? method
                                    : &by_name,
                    "it is simulated as DPO, which has two texts a sample and a reference model, "
                    "and is slower");
    return;
  }
}

void read_batch(Job& job) {
  const Sheet& settings = job.settings;
  const Entry* const micro =
      settings.find({"per_device_train_batch_size", "per_gpu_train_batch_size", "micro_batch_size",
                     "micro_train_batch_size", "per_device_batch_size", "batch_size_per_gpu",
                     "train_batch_size", "batch_size", "b"});
  const Entry* const passes =
      settings.find({"gradient_accumulation_steps", "grad_accum_steps", "grad_accum",
                     "accumulate_grad_batches", "accumulation_steps", "accum_iter"});
  for (const auto& [key, entry] :
       {std::pair{"training.micro_batch", micro}, {"training.grad_accum", passes}}) {
    if (const auto size = job.number(key, entry)) job.state(key, *size, entry);
  }
  const Entry* const global =
      settings.written({"global_batch_size", "total_batch_size", "train_batch_size", "batch_size"});
  if (global && micro && global != micro && (!passes || passes->form == Form::fallback))
    job.divide_batch("training.grad_accum", *global,
                     job.amount("training.micro_batch").value_or(0));
}

bool has_encoder(const Job& job) {
  const std::string text = lower_case(job.text("model") + ' ' + job.program);
  const Names signs{"t5",   "bart", "pegasus",           "marian",          "opus-mt",
                    "nllb", "m2m",  "run_summarization", "run_translation", "seq2seq"};
  return std::ranges::any_of(signs, [&](std::string_view sign) { return holds(text, sign); });
}

void read_lengths(Job& job) {
  constexpr std::string_view key = "training.seq_len";
  const Sheet& settings = job.settings;
  const Entry* const length = settings.find(
      {"cutoff_len", "sequence_len", "block_size", "max_seq_length", "model_max_length",
       "max_length", "max_seq_len", "seq_length", "seq_len", "max_len", "context_length"});
  const Entry* const source =
      settings.find({"max_source_length", "source_max_len", "max_input_length"});
  const Entry* const target =
      settings.find({"max_target_length", "target_max_len", "max_output_length"});
  job.copy_number(key, length);
  if (source && has_encoder(job)) {
    job.copy_number(key, source);
    job.copy_number("training.target_len", target);
  } else if (source &&
             (!length || length->form == Form::fallback)) {  // A decoder reads both as one text.
    job.state(key, job.number(key, source).value_or(0) + job.number(key, target).value_or(0),
              source);
  }
  job.copy_number("training.image_size", settings.find({"image_size", "img_size", "input_size"}));
  job.copy_number("training.image_pixels", settings.written({"image_max_pixels", "max_pixels"}));
  if (const Entry* frozen = settings.written({"freeze_vision_tower", "freeze_vit"});
      frozen && !frozen->is_on())
    job.state("training.train_vision", true, frozen);
  if (!job.facts.contains(key) && !job.misses(key)) return;

  // Transformers' examples: run_glue and run_qa pad to the limit, and run_mlm joins the texts.
  const std::string program = shell::base_name(job.program);
  if (is_one_of(program, {"run_glue.py", "run_qa.py", "run_xnli.py", "run_classification.py"}))
    job.settings.add_defaults("pad_to_max_length=true");
  const Entry* const packing = settings.first_on({"packing", "sample_packing", "neat_packing"});
  const Entry* full = packing ? packing
                              : settings.first_on({"pad_to_max_length", "pad_to_sequence_len",
                                                   "block_size", "pre_seq_len"});
  if (!full && program.starts_with("run_mlm") && !settings.first_on({"line_by_line"}))
    full = length;
  job.state("data.padding", full ? "fixed" : "longest", full ? full : length ? length : source);
  if (packing) return job.state("data.packing", true, packing);
  job.copy_switch("data.padding_free", settings.first_on({"padding_free", "batch_flattening"}));
  job.copy_switch("data.group_by_length",
                  settings.first_on({"group_by_length", "group_by_modality_length"}));
  if (settings.word({"train_sampling_strategy"}) == "group_by_length")
    job.state("data.group_by_length", true, settings.find("train_sampling_strategy"));
}

void read_attention(Job& job) {
  constexpr std::string_view key = "training.attention";
  const Sheet& settings = job.settings;
  const Entry* const kernel = job.known(
      key, settings.find({"attn_implementation", "attn_impl", "flash_attn", "flash_attention",
                          "use_flash_attn", "use_flash_attention", "use_flash_attention_2"}));
  const std::string word = kernel ? kernel->word() : "";
  if (is_one_of(word, {"eager", "disabled"})) return job.state(key, "eager", kernel);
  if (word == "sdpa") return job.state(key, "sdpa", kernel);
  if (holds(word, "flash") || word.starts_with("fa") ? word != "false"
                                                     : is_one_of(word, {"true", "1", "yes"}))
    return job.state(key, holds(word, "3") || holds(word, "4") ? "flash3" : "flash2", kernel);
  if (const Entry* eager = settings.first_on({"eager_attention"}))
    return job.state(key, "eager", eager);
  if (const Entry* fused = settings.first_on({"sdp_attention", "xformers_attention"}))
    return job.state(key, "sdpa", fused);
  job.leave_out(
      kernel && kernel->is_on() && word != "auto" ? kernel : settings.first_on({"flex_attention"}),
      "it is simulated as sdpa");
}

void read_kernels(Job& job) {
  const Sheet& settings = job.settings;
  const Entry* const disabled = settings.first_on({"disable_gradient_checkpointing"});
  const Entry* const recompute =
      settings.find({"gradient_checkpointing", "activation_checkpointing",
                     "use_gradient_checkpointing", "grad_checkpointing", "checkpoint_activations"});
  if (const auto on = job.is_on("training.checkpointing", disabled ? disabled : recompute))
    job.state("training.checkpointing", *on && !disabled ? "full" : "none",
              disabled ? disabled : recompute);
  const Entry* const offload = recompute && holds(recompute->word(), "offload")
                                   ? recompute
                                   : settings.first_on({"activation_offloading"});
  if (offload) job.state("training.offload.activations", "cpu", offload);

  const Entry* compile =
      settings.find({"torch_compile", "compile", "torch_compile_backend", "torch_compile_mode"});
  if (!compile)
    compile = job.accelerate.first_on({"dynamo_backend", "dynamo_config.dynamo_backend"});
  job.copy_switch("training.compile", compile);
  const Entry* const liger =
      settings.first_on({"use_liger_kernel", "enable_liger_kernel", "use_liger"});
  job.copy_switch("training.fused_loss",
                  liger ? liger
                        : settings.first_on({"liger_fused_linear_cross_entropy",
                                             "cut_cross_entropy", "chunked_cross_entropy"}));
  job.copy_switch("training.fused_norm",
                  liger ? liger : settings.first_on({"liger_rms_norm", "flash_attn_rms_norm"}));
  job.copy_switch("training.channels_last", settings.first_on({"channels_last"}));
  job.copy_switch("training.sync_batch_norm", settings.first_on({"sync_bn", "sync_batchnorm"}));
  read_attention(job);
  read_optimizer(job, settings.find({"optim", "optimizer", "opt"}));
}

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
