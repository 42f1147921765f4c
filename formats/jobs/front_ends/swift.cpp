#include <algorithm>
#include <array>
#include <cmath>

#include "formats/jobs/front_end.hpp"

namespace stepsim::formats::jobs {
namespace {

constexpr auto swift_spellings = std::to_array<Spelling>({
    {"model", "*", "model=*"},
    {"training.precision", "bf16", "fp16?=false bf16?=true torch_dtype=bfloat16"},
    {"training.precision", "pure-bf16", "fp16?=false bf16?=true torch_dtype=bfloat16"},
    {"training.precision", "fp16", "bf16?=false fp16?=true torch_dtype=float16"},
    {"training.attention", "flash2", "attn_impl=flash_attn"},
    {"training.attention", "flash3", "attn_impl=flash_attention_3"},
    {"training.attention", "sdpa", "attn_impl=sdpa"},
    {"training.attention", "eager", "attn_impl=eager"},
    {"training.peft.method", "lora", "tuner_type|train_type|sft_type=lora"},
    {"training.peft.method", "none", "tuner_type|train_type|sft_type=full"},
    {"training.peft.rank", "*", "lora_rank=*"},
    {"training.peft.targets", "*", "target_modules=*"},
    {"training.quantization", "nf4", "quant_method=bnb quant_bits=4"},
    {"training.quantization", "int8", "quant_method=bnb quant_bits=8"},
    {"training.quantization", "none", "quant_method?= quant_bits?="},
    {"data.packing", "*", "packing=*"},
    {"data.padding_free", "*", "padding_free=*"},
    {"data.preprocess.processes", "*", "dataset_num_proc=*"},
});

bool is_swift(const Sheet& settings, std::string_view program) {
  return holds(program, "swift") ||
         settings.written({"tuner_type", "sft_type", "rlhf_type", "attn_impl"}) ||
         (settings.written({"model"}) && settings.written({"train_type"}));
}

void read_swift(Job& job) {
  if (const Entry* pixels = job.environment.find("MAX_PIXELS"))
    job.settings.entries.emplace("max_pixels", *pixels);
  read_trainer_settings(job, "bf16");

  // "data.jsonl#8000" takes that many samples of it.
  if (const Entry* datasets = job.settings.find("dataset")) {
    double samples = 0;
    const std::vector<std::string> names = datasets->items();
    const bool all_counted = std::ranges::all_of(names, [&](const std::string& name) {
      const auto count = holds(name, "#")
                             ? Entry{.value = name.substr(name.rfind('#') + 1)}.number()
                             : std::nullopt;
      samples += count.value_or(0);
      return count.has_value();
    });
    if (all_counted && samples >= 1) job.state("data.samples", samples, datasets);
  }

  // Unless told, it accumulates to a global batch of 16.
  const auto passes = job.facts.find("training.grad_accum");
  if (passes == job.facts.end() || !passes->second.entry ||
      passes->second.entry->form != Form::fallback)
    return;
  const auto micro = job.amount("training.micro_batch");
  const auto ranks = job.is_distributed ? job.ranks() : 1;
  job.facts.erase(passes);
  if (micro > 0)
    job.state("training.grad_accum", std::ceil(16 / *micro / std::max(1.0, ranks.value_or(1))));
}

}  // namespace

const FrontEnd swift{
    .name = "swift",
    .command = "swift sft",
    .defaults =
        "tuner_type=lora lora_rank=8 target_modules=all-linear gradient_checkpointing=true "
        "per_device_train_batch_size=1 per_device_eval_batch_size=1 dataloader_num_workers=1",
    .recognises = is_swift,
    .read = read_swift,
    .spellings = swift_spellings,
    .base = &trainer};

}  // namespace stepsim::formats::jobs
