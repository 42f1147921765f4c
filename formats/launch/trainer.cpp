// The Trainer's arguments, and those of TRL and LLaMA-Factory around it.

#include <algorithm>
#include <cmath>

#include "core/words.hpp"
#include "formats/launch/configs.hpp"

namespace stepsim::formats {
namespace {

/// In the order of Optimizer and of Attention. Empty where Transformers has none.
constexpr auto optimizer_names = spell("adamw_torch", "adamw_torch_fused", "adamw_bnb_8bit",
                                       "adafactor", "sgd", "", "lion_32bit");
constexpr auto attention_names =
    spell("eager", "sdpa", "", "flash_attention_2", "flash_attention_3", "sdpa");
constexpr auto llama_factory_attention = spell("disabled", "sdpa", "", "fa2", "fa3", "sdpa");

void add_named(Node::Map& members, const char* key, std::span<const std::string_view> spellings,
               const auto& setting) {
  if (!setting.has_value()) return;
  const std::string_view name = spellings[static_cast<std::size_t>(*setting)];
  if (!name.empty()) members.emplace_back(key, name);
}

/// Empty where the precision leaves it to the script.
std::string weights_type(const Training& training) {
  const Precision precision = *training.precision;
  if (precision < Precision::fp16) return "float32";
  const bool has_master = precision == Precision::bf16 || precision == Precision::fp16;
  const bool adapters = training.peft.method.value_or(PeftMethod::none) != PeftMethod::none;
  if (has_master && !adapters && !uses_deepspeed(training) && !uses_fsdp(training)) return "";
  return precision == Precision::fp16 || precision == Precision::pure_fp16 ? "float16" : "bfloat16";
}

bool shards_quantized_weights(const Training& training) {
  return training.quantization == Quantization::nf4 &&
         (uses_fsdp(training) || training.strategy == Strategy::zero3);
}

void add_distribution(Node::Map& arguments, const Scenario& scenario, const std::string& folder) {
  const Training& training = scenario.training;
  if (uses_deepspeed(training)) {
    arguments.emplace_back("deepspeed", folder + '/' + deepspeed_file);
  } else if (uses_fsdp(training)) {
    // These words are what Transformers 4 needs, and 5 still takes.
    std::string words =
        training.strategy == Strategy::fsdp_grad_op ? "shard_grad_op" : "full_shard";
    if (training.strategy == Strategy::hsdp && training.fsdp_version == 1) words = "hybrid_shard";
    words +=
        *fsdp_config(training).find("cpu_offload")->boolean() ? " auto_wrap offload" : " auto_wrap";
    arguments.insert(arguments.end(), {{"fsdp", words}, {"fsdp_config", folder + '/' + fsdp_file}});
  } else if (training.strategy == Strategy::ddp) {
    arguments.insert(arguments.end(),
                     {{"ddp_bucket_cap_mb", std::max(1.0, std::round(*training.bucket_size / mib))},
                      {"ddp_find_unused_parameters", false}});
  }
  if (training.sync_every_pass == true && !uses_deepspeed(training)) {
    arguments.emplace_back("accelerator_config", Node::Map{{"gradient_accumulation_kwargs",
                                                            Node::Map{{"sync_each_batch", true}}}});
  }
}

}  // namespace

Node::Map trainer_arguments(const Scenario& scenario, const std::string& folder) {
  const Training& training = scenario.training;
  const Data& data = scenario.data;
  const bool checkpoints = training.checkpointing->share_of_layers > 0;
  Node::Map arguments{{"per_device_train_batch_size", *training.micro_batch},
                      {"gradient_accumulation_steps", *training.grad_accum},
                      {"gradient_checkpointing", checkpoints}};
  // Reentrant checkpointing finds no gradient behind frozen embeddings.
  if (checkpoints && training.peft.method == PeftMethod::lora &&
      training.strategy != Strategy::zero3) {
    arguments.emplace_back("gradient_checkpointing_kwargs", Node::Map{{"use_reentrant", false}});
  }
  const std::string precision = mixed_precision_of(training);
  if (precision != "no") arguments.emplace_back(precision == "fp16" ? "fp16" : "bf16", true);
  if (training.precision == Precision::tf32) arguments.emplace_back("tf32", true);
  add_named(arguments, "optim", optimizer_names, training.optimizer);
  if (*training.compile) arguments.emplace_back("torch_compile", true);
  if (training.fused_loss == true) arguments.emplace_back("use_liger_kernel", true);
  if (data.workers.stated()) arguments.emplace_back("dataloader_num_workers", *data.workers);
  if (data.epochs.stated()) arguments.emplace_back("num_train_epochs", *data.epochs);
  if (training.max_steps.stated()) arguments.emplace_back("max_steps", *training.max_steps);
  add_distribution(arguments, scenario, folder);
  return arguments;
}

Node::Map model_arguments(const Scenario& scenario, const std::string& model) {
  const Training& training = scenario.training;
  Node::Map arguments{{"model_name_or_path", model}};
  const std::string type = weights_type(training);
  if (!type.empty()) arguments.emplace_back("dtype", type);
  add_named(arguments, "attn_implementation", attention_names, training.attention);
  if (training.seq_len.has_value()) {
    arguments.emplace_back("max_length", *training.seq_len);
    if (scenario.data.padding == Padding::fixed) arguments.emplace_back("packing", true);
  }
  if (training.peft.method == PeftMethod::lora) {
    const std::vector<std::string>& targets = *training.peft.targets;
    arguments.insert(arguments.end(),
                     {{"use_peft", true},
                      {"lora_r", *training.peft.rank},
                      {"lora_target_modules", Node::List(targets.begin(), targets.end())}});
  }
  if (training.quantization == Quantization::nf4) arguments.emplace_back("load_in_4bit", true);
  if (training.quantization == Quantization::int8) arguments.emplace_back("load_in_8bit", true);
  if (shards_quantized_weights(training)) arguments.emplace_back("bnb_4bit_quant_storage", type);
  return arguments;
}

Node::Map llama_factory_keys(const Scenario& scenario, const std::string& model,
                             const std::string& folder) {
  const Training& training = scenario.training;
  const bool lora = training.peft.method == PeftMethod::lora;
  Node::Map keys{{"model_name_or_path", model},
                 {"stage", training.objective == Objective::dpo ? "dpo" : "sft"},
                 {"do_train", true},
                 {"finetuning_type", lora ? "lora" : "full"}};
  if (lora) {
    const std::string targets = joined(*training.peft.targets, ",");
    keys.insert(keys.end(), {{"lora_rank", *training.peft.rank},
                             {"lora_target", targets == "all-linear" ? "all" : targets}});
  }
  if (training.quantization == Quantization::nf4 || training.quantization == Quantization::int8)
    keys.emplace_back("quantization_bit", training.quantization == Quantization::nf4 ? 4 : 8);
  keys.emplace_back("cutoff_len", *training.seq_len);
  if (scenario.data.padding == Padding::fixed) keys.emplace_back("packing", true);
  add_named(keys, "flash_attn", llama_factory_attention, training.attention);

  for (auto& [key, value] : trainer_arguments(scenario, folder)) {
    if (key == "gradient_checkpointing") {  // LLaMA-Factory turns it on by itself.
      keys.emplace_back("disable_gradient_checkpointing", !*value.boolean());
    } else if (key == "gradient_checkpointing_kwargs") {
      keys.emplace_back("use_reentrant_gc", false);
    } else if (key == "use_liger_kernel") {
      keys.emplace_back("enable_liger_kernel", true);
    } else {
      const bool pure = key == "bf16" && training.precision == Precision::pure_bf16;
      keys.emplace_back(pure ? "pure_bf16" : key, std::move(value));
    }
  }
  return keys;
}

}  // namespace stepsim::formats
