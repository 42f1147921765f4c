#include <fmt/format.h>

#include "formats/jobs/front_end.hpp"

namespace stepsim::formats::jobs {
namespace {

constexpr std::string_view precision_key = "training.precision";

/// "bf16", "fp16" or "fp32", from any of their spellings; or empty.
std::string type_named(const std::string& word) {
  if (holds(word, "bf16") || holds(word, "bfloat16")) return "bf16";
  if (holds(word, "16") || word == "half") return "fp16";
  return holds(word, "32") ? "fp32" : "";
}

struct Type {
  std::string name;
  const Entry* entry = nullptr;
};

/// The 16-bit type that the job computes in. DeepSpeed's "auto" is the Trainer's flag.
Type mixed_type(Job& job) {
  for (const auto& [name, type] : {std::pair{"bf16.enabled", "bf16"},
                                   {"bfloat16.enabled", "bf16"},
                                   {"fp16.enabled", "fp16"}}) {
    const Entry* const enabled = job.deepspeed.find(name);
    if (enabled && enabled->word() != "auto" && job.is_on(precision_key, enabled) == true)
      return {type, enabled};
  }
  const Entry* const bf16 = job.settings.find({"bf16", "bfloat16", "use_bf16"});
  const Entry* const fp16 = job.settings.find({"fp16", "float16", "use_fp16", "amp", "use_amp"});
  const bool bf16_by_default = bf16 && (bf16->form == Form::fallback || bf16->word() == "auto");
  const bool has_bf16 = job.is_on(precision_key, bf16) == true;
  if (has_bf16 && !bf16_by_default) return {"bf16", bf16};
  if (job.is_on(precision_key, fp16) == true) return {"fp16", fp16};
  if (const Entry* pure = job.settings.first_on({"pure_bf16"})) return {"bf16", pure};
  for (const Entry* mode : {job.settings.find({"mixed_precision", "precision"}),
                            job.accelerate.find("mixed_precision")}) {
    if (job.known(precision_key, mode) && holds(mode->word(), "16"))
      return {type_named(mode->word()), mode};
  }
  return has_bf16 ? Type{"bf16", bf16} : Type{};
}

}  // namespace

void read_precision(Job& job, std::string_view weights) {
  const Entry* const fp8 = job.accelerate.word({"mixed_precision"}) == "fp8"
                               ? job.accelerate.find("mixed_precision")
                               : job.settings.first_on({"fp8"});
  if (fp8) return job.state(precision_key, "fp8", fp8);

  const Entry* const dtype =
      job.known(precision_key, job.settings.find({"torch_dtype", "dtype", "model_dtype"}));
  const std::string loaded =
      dtype ? (dtype->word() == "auto" ? "bf16" : type_named(dtype->word())) : std::string(weights);
  const std::string strategy = job.text("training.strategy");
  const bool is_sharded =
      strategy.starts_with("zero") || holds(strategy, "sdp") || job.misses("training.strategy");
  const bool has_adapters = job.facts.contains("training.peft.method");
  const Entry* const tf32 = job.settings.first_on({"tf32", "allow_tf32"});
  Type mixed = mixed_type(job);
  // ms-swift and DeepSpeed-Chat compute in the type that they load.
  const bool follows_weights =
      job.front_end == &swift || (is_sharded && job.settings.find("zero_stage"));
  if (mixed.name.empty() && follows_weights && loaded != "fp32")
    mixed = {loaded.empty() ? "fp16" : loaded, dtype};

  if (mixed.name.empty()) {
    if (dtype && holds(loaded, "16"))
      return job.state(precision_key, has_adapters ? loaded : "pure-" + loaded, dtype);
    if (tf32) return job.state(precision_key, "tf32", tf32);
    const bool is_left_open = job.deepspeed.word({"train_micro_batch_size_per_gpu"}) == "auto" ||
                              job.deepspeed.word({"bf16.enabled"}) == "auto" ||
                              job.deepspeed.word({"fp16.enabled"}) == "auto" ||
                              !job.accelerate.entries.empty();
    const bool is_known = job.front_end == &own_script
                              ? !job.deepspeed.config.empty() && !is_left_open
                              : !has_adapters;
    if (is_known) job.state(precision_key, "fp32");
    return;
  }
  if (job.settings.first_on({"pure_bf16"}) && !is_sharded && !has_adapters)
    return job.state(precision_key, "pure-bf16", mixed.entry);
  const bool is_frozen_in_half =
      has_adapters && (loaded != "fp32" || job.facts.contains("training.quantization") ||
                       job.front_end == &llama_factory);
  if (is_sharded || is_frozen_in_half) return job.state(precision_key, mixed.name, mixed.entry);
  if (job.settings.entries.empty()) return;  // Only Accelerate's config: the script decides.

  // The gradient scaler refuses fp16 weights, so those who use it load or cast them to fp32.
  const bool is_pure =
      holds(loaded, "16") && mixed.name == "bf16" && job.front_end != &llama_factory;
  job.state(precision_key, is_pure ? "pure-bf16" : mixed.name + "-amp", mixed.entry);
  if (loaded.empty() && mixed.name == "bf16")
    job.note(mixed.entry,
             "the weights are taken to be fp32, under autocast. If the script loads them in bf16, "
             "give --precision pure-bf16, which takes half the memory.");
}

}  // namespace stepsim::formats::jobs
