#include <algorithm>

#include "core/words.hpp"
#include "formats/jobs/front_end.hpp"

namespace stepsim::formats::jobs {
namespace {

constexpr std::string_view method_key = "training.peft.method";

void read_targets(Job& job) {
  constexpr std::string_view key = "training.peft.targets";
  if (const Entry* all = job.settings.first_on({"lora_target_linear"}))
    return job.state(key, "all-linear", all);
  const Entry* const targets = job.known(
      key,
      job.settings.find({"lora_target_modules", "lora_target", "target_modules", "lora_modules",
                         "trainable", "lora_trainable", "peft_config.target_modules"}));
  if (!targets || !targets->is_on() || targets->word() == "default") return;
  if (is_one_of(targets->word(), {"all", "all-linear", "all_linear"}))
    return job.state(key, "all-linear", targets);
  if (targets->value.find_first_of("*|(\\") != std::string::npos)
    return job.leave_out(targets,
                         "a pattern picks the adapted modules; all linear ones are simulated");
  const std::vector<std::string> names = targets->items();
  job.state(key, Node::List(names.begin(), names.end()), targets);
}

void read_quantization(Job& job) {
  constexpr std::string_view key = "training.quantization";
  const Sheet& settings = job.settings;
  const Entry* const count =
      job.known(key, settings.find({"quantization_bit", "quant_bits", "bits"}));
  const Entry* four = settings.first_on(
      {"load_in_4bit", "use_4bit_quantization", "use_4bit", "q_lora", "qlora", "use_qlora"});
  const Entry* eight = settings.first_on({"load_in_8bit", "use_8bit_quantization", "use_8bit"});
  if (const Entry* mode = settings.find({"adapter", "train_mode"});
      !four && !eight && mode && mode->word() == "qlora")
    four = mode;
  const double bits = count ? count->number().value_or(0) : 0;
  if (bits > 0 && bits <= 4) four = count;
  if (bits > 4 && bits <= 8) eight = count;
  if (bits > 0 && bits < 8 && bits != 4)
    job.leave_out(count, "the weights are simulated with 4 or 8 bits");

  const std::string method = settings.word({"quantization_method", "quant_method"});
  // ChatGLM's `quantization_bit` is its own scheme, and Qwen's `q_lora` is GPTQ.
  const bool is_integer =
      (!method.empty() && !is_one_of(method, {"bnb", "bitsandbytes"})) ||
      (four && method.empty() && is_one_of(four->name, {"quantization_bit", "q_lora"}) &&
       job.front_end != &swift);
  if (job.known(key, four)) return job.state(key, is_integer ? "int4" : "nf4", four);
  if (job.known(key, eight)) return job.state(key, "int8", eight);
  if (const Entry* gptq = settings.first_on({"gptq"})) job.state(key, "int4", gptq);
}

/// A copy such as "Qwen2.5-14B-Instruct-AWQ" loads quantized, whatever the job's settings are.
void read_quantized_copy(Job& job) {
  constexpr std::string_view key = "training.quantization";
  const auto model = job.facts.find("model");
  if (model == job.facts.end() || !model->second.value.text() || job.facts.contains(key)) return;
  const std::vector<std::string> words =
      split(lower_case(shell::base_name(*model->second.value.text())), "-_.");
  const auto says = [&](Names marks) {
    return std::ranges::find_first_of(words, marks) != words.end();
  };
  if (!says({"bnb", "awq", "gptq"})) return;
  const Entry* const naming = model->second.entry;
  job.state(key, says({"8bit", "int8"}) ? "int8" : says({"bnb"}) ? "nf4" : "int4", naming);
}

}  // namespace

void read_adapters(Job& job) {
  const Sheet& settings = job.settings;
  read_quantization(job);
  if (const Entry* prefix = settings.first_on(
          {"pre_seq_len", "num_virtual_tokens", "peft_config.num_virtual_tokens"})) {
    job.state(method_key, "prefix", prefix);
    return job.copy_number("training.peft.length", prefix);
  }

  const Entry* const rank = settings.find({"lora_r", "lora_rank", "lora_dim", "peft_config.r"});
  const Entry* const kind =
      settings.find({"finetuning_type", "train_type", "tuner_type", "sft_type", "adapter",
                     "peft_type", "peft_method", "train_mode", "peft_config.peft_type"});
  const Names switches{"use_lora",    "use_peft", "lora_enable", "lora",     "use_peft_lora",
                       "enable_lora", "q_lora",   "qlora",       "use_qlora"};
  const Entry* chosen = settings.first_on(switches);
  if (kind) {
    if (!job.known(method_key, kind) || !kind->is_on() || kind->word() == "full") return;
    if (kind->word() == "freeze")
      return job.leave_out(
          kind,
          "only some layers train, which is faster and smaller than the full training simulated");
    if (!is_one_of(kind->word(), {"lora", "qlora"})) job.leave_out(kind, "it is simulated as LoRA");
    chosen = kind;
  } else if (!chosen && !settings.find(switches) && job.front_end != &axolotl) {
    const bool is_quantized = job.facts.contains("training.quantization");
    chosen = rank && rank->is_on() ? rank
             : is_quantized        ? job.facts.at("training.quantization").entry
                                   : nullptr;
  }
  if (job.is_on(method_key, chosen) != true) return;
  job.state(method_key, "lora", chosen);
  job.copy_number("training.peft.rank", rank);
  read_targets(job);
  read_quantized_copy(job);
}

}  // namespace stepsim::formats::jobs
