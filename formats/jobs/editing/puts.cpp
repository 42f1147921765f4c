#include "formats/jobs/editing/puts.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/words.hpp"
#include "formats/changes.hpp"
#include "formats/quantity.hpp"
#include "formats/settings.hpp"

namespace stepsim::formats::jobs {
namespace {

void add_spelt(const Job& job, const std::string& setting, const std::string& value, Puts& puts) {
  const std::size_t equals = setting.find('=');
  const std::string names = setting.substr(0, equals);
  std::string text = setting.substr(equals + 1) == "*" ? value : setting.substr(equals + 1);
  const std::vector<std::string> choices = split(names, "|?+");
  const auto present = std::ranges::find_if(
      choices, [&](const std::string& name) { return job.settings.written({name}) != nullptr; });
  // We cannot know what other flags a user's own script takes.
  if (present == choices.end() && (names.ends_with('?') || job.front_end == &own_script)) return;
  if (names.ends_with('+')) {
    const std::string others =
        present == choices.end() ? "" : job.settings.find(*present)->value + ',';
    if (holds(others, text)) return;
    text = fmt::format("[{}{}]", others, text);
  }
  puts.push_back(
      {&Job::settings, present == choices.end() ? choices.front() : *present, std::move(text)});
}

Puts spelt(const Job& job, std::string_view key, const std::string& value) {
  Puts puts;
  for (const FrontEnd* each = job.front_end == &own_script ? &trainer : job.front_end; each;
       each = each->base) {
    for (const Spelling& spelling : each->spellings) {
      if (spelling.key != key || (spelling.value != "*" && spelling.value != value)) continue;
      for (const std::string& setting : split(spelling.settings, " "))
        add_spelt(job, setting, value, puts);
      return puts;
    }
  }
  return puts;
}

/// The front end's setting that holds the key's number as it is, under whatever name.
const Entry* plain_origin(const Job& job, std::string_view key) {
  const auto fact = job.facts.find(key);
  const Entry* const entry = fact == job.facts.end() ? nullptr : fact->second.entry;
  const bool is_plain = entry && entry->form != Form::fallback && entry->number() &&
                        entry->number() == job.amount(key);
  return is_plain && job.settings.find(entry->name) == entry ? entry : nullptr;
}

Puts plain_puts(const Job& job, std::string_view key, const std::string& value) {
  const Entry* const origin = plain_origin(job, key);
  return origin ? Puts{{&Job::settings, origin->name, value}} : spelt(job, key, value);
}

/// Every size of a batch that is written as a number, since they must agree.
Puts batch_puts(const Job& job, const Wanted& wanted) {
  Puts puts;
  const std::string total =
      fmt::format("{}", wanted.number("training.micro_batch") *
                            wanted.number("training.grad_accum") * wanted.ranks());
  const auto passes = job.facts.find("training.grad_accum");
  const Entry* const origin = passes == job.facts.end() ? nullptr : passes->second.entry;
  const bool is_from_total =
      origin && origin->name.ends_with("batch_size") && job.settings.find(origin->name) == origin;

  for (const auto& [key, name] :
       {std::pair{"training.micro_batch", "train_micro_batch_size_per_gpu"},
        {"training.grad_accum", "gradient_accumulation_steps"}}) {
    if (wanted[key].empty()) continue;
    const Entry* const size = job.deepspeed.find(name);
    const bool by_total = std::string_view(key) == "training.grad_accum" &&
                          (is_from_total || job.front_end == &megatron);
    const Puts own =
        by_total ? Puts{{&Job::settings, is_from_total ? origin->name : "global_batch_size", total}}
                 : plain_puts(job, key, wanted[key]);
    puts.insert(puts.end(), own.begin(), own.end());
    if (size ? size->number() || own.empty() : own.empty() && !job.deepspeed.config.empty())
      puts.push_back({&Job::deepspeed, name, wanted[key]});
  }
  const Entry* const global = job.deepspeed.find("train_batch_size");
  if (global && global->number() && !wanted["training.micro_batch"].empty() &&
      !wanted["cluster.gpus_per_node"].empty())
    puts.push_back({&Job::deepspeed, "train_batch_size", total});
  return puts;
}

}  // namespace

std::string Wanted::operator[](std::string_view key) const {
  const auto found = values.find(key);
  return found == values.end() ? "" : found->second;
}

double Wanted::number(std::string_view key) const { return parse_number((*this)[key]).value_or(1); }

int Wanted::whole(std::string_view key) const {
  return static_cast<int>(std::clamp(number(key), 1.0, 1e6));
}

Scenario Wanted::scenario() const {
  Scenario all;
  for (const Key& key : keys_of(all)) {
    const std::string value = (*this)[key.name];
    if (value.empty() || !key.name.starts_with("training.")) continue;
    try {
      read_setting(key, parse_change(fmt::format("{}={}", key.name, value), "").value);
    } catch (const InputError&) {
      continue;  // What reads the edited files reports it.
    }
  }
  return all;
}

double Wanted::ranks() const {
  return number("cluster.gpus_per_node") * number("cluster.nodes") /
         number("training.tensor_parallel") / number("training.pipeline_parallel") /
         number("training.context_parallel");
}

Puts puts_for(const Job& job, const std::string& key, const Wanted& wanted, JobFile& new_config) {
  const std::string value = wanted[key];
  const std::string name = key.substr(key.find('.') + 1);
  if (key.starts_with("environment.")) return {{&Job::environment, name, value}};
  if (key.starts_with("settings.")) return {{&Job::settings, name, value}};
  if (key == "training.cpu_threads") {
    const bool is_flag = job.accelerate.find("num_cpu_threads_per_process");
    return {{is_flag ? &Job::accelerate : &Job::environment,
             is_flag ? "num_cpu_threads_per_process" : "OMP_NUM_THREADS", value}};
  }
  if (key == "cluster.gpus_per_node" || key == "cluster.nodes") return gpu_count_puts(job, wanted);
  if (key.starts_with("cluster.")) {  // Hardware, unless a variable hides it.
    const auto fact = job.facts.find(key);
    const Entry* const variable = fact == job.facts.end() ? nullptr : fact->second.entry;
    return variable && variable->name.starts_with("NCCL_")
               ? Puts{{&Job::environment, variable->name, ""}}
               : Puts{};
  }
  if (auto puts = layout_puts(job, key, wanted)) return *std::move(puts);
  if (key == "training.micro_batch" || key == "training.grad_accum") return batch_puts(job, wanted);

  const bool has_own_words = job.front_end == &torchtune ||
                             job.text("training.framework") == "torchtitan" ||
                             (job.front_end == &megatron && job.deepspeed.config.empty());
  if (!has_own_words && is_one_of(key, {"training.strategy", "training.offload.optimizer",
                                        "training.offload.params"}))
    return strategy_puts(job, wanted, new_config);
  if (key == "training.sync_every_pass" && !has_own_words && job.front_end != &own_script) {
    const std::string path = "accelerator_config.gradient_accumulation_kwargs.sync_each_batch";
    if (!job.settings.config.empty()) return {{&Job::settings, path, value}};
    const Entry* const present = job.settings.find("accelerator_config");
    if (present && present->items().size() > 5) return {};  // It holds other settings too.
    return {
        {&Job::settings, "accelerator_config",
         value == "true" ? R"({"gradient_accumulation_kwargs": {"sync_each_batch": true}})" : ""}};
  }
  if (key == "training.bucket_size" && wanted["training.strategy"] == "ddp" && !has_own_words &&
      job.front_end != &own_script) {
    Bytes size;
    const Node text(value);
    if (!value.empty()) read(Field{text, key}, size);
    return {{&Job::settings, "ddp_bucket_cap_mb",
             value.empty() ? "" : fmt::format("{:.0f}", size / mib)}};
  }
  const std::string meant = value.empty() && key == "training.peft.method" ? "none" : value;
  Puts puts = plain_puts(job, key, meant);
  if (meant.empty() && !plain_origin(job, key)) puts.clear();
  if (job.text("training.strategy").starts_with("zero")) {
    Puts more = deepspeed_puts(job, key, wanted);
    if (job.deepspeed.config.empty()) {  // A preset gives way to a JSON, which the next pass edits.
      const bool needs_json = !more.empty() && !value.empty() && key != "training.precision";
      more = needs_json ? strategy_puts(job, wanted, new_config) : Puts{};
    }
    puts.insert(puts.end(), more.begin(), more.end());
  }
  if (key == "training.precision" && job.accelerate.written({"mixed_precision"}))
    puts.push_back({&Job::accelerate, "mixed_precision",
                    holds(value, "bf16")   ? "bf16"
                    : holds(value, "fp16") ? "fp16"
                                           : "'no'"});
  if (key == "training.optimizer" && value != "adamw-fused" &&
      job.deepspeed.find("optimizer.type")) {
    // The Trainer then builds both, as it must if it is to build either.
    puts.push_back({&Job::deepspeed, "optimizer", ""});
    puts.push_back({&Job::deepspeed, "scheduler", ""});
  }
  if (key == "training.checkpointing" && value == "none") {
    for (const auto sheet : {&Job::accelerate, &Job::fsdp, &Job::settings}) {
      for (const auto& [setting, entry] : (job.*sheet).entries) {
        if (setting.ends_with("activation_checkpointing"))
          puts.push_back({sheet, setting, "false"});
      }
    }
  }
  return puts;
}

}  // namespace stepsim::formats::jobs
