#include <fmt/format.h>

#include <algorithm>

#include "core/quantity_text.hpp"
#include "core/words.hpp"
#include "formats/jobs/kinds.hpp"
#include "formats/quantity.hpp"

namespace stepsim::formats::jobs {
namespace {

/// ms-swift's presets, and the files that LLaMA-Factory and Axolotl ship. Empty for other names.
std::string stock_config(const Job& job, const std::string& path) {
  std::string name = shell::base_name(path);
  if (name.starts_with("default-")) name.erase(0, 8);
  const bool is_preset = job.front_end == &swift && name.starts_with("zero") && !holds(name, ".");
  const bool is_shipped =
      (job.front_end == &llama_factory && holds(path, "examples/deepspeed/ds_z")) ||
      (job.front_end == &axolotl && holds(path, "deepspeed_configs/zero"));
  const std::size_t digit = name.find_first_of("0123");
  if ((!is_preset && !is_shipped) || digit == std::string::npos) return {};
  const bool offloads = holds(name, "offload");
  std::string config = fmt::format("zero_optimization.stage={}", name[digit]);
  if (is_preset) config += " zero_optimization.overlap_comm=false";
  if (is_preset && name[digit] != '3') config += " zero_optimization.reduce_bucket_size=2e8";
  if (offloads && !holds(name, "params"))
    config += " zero_optimization.offload_optimizer.device=cpu";
  if (offloads && name[digit] == '3') config += " zero_optimization.offload_param.device=cpu";
  return config;
}

/// Gives a setting of Accelerate or of the script the name that DeepSpeed has for it.
void adopt(Job& job, const Entry* entry, const std::string& name) {
  const Entry* const own = job.deepspeed.find(name);
  if (entry && (!own || own->word() == "auto")) job.deepspeed.entries[name] = *entry;
}

bool find_config(Job& job) {
  const Sheet& accelerate = job.accelerate;
  const bool by_accelerate = accelerate.word({"distributed_type"}) == "deepspeed" ||
                             accelerate.first_on({"use_deepspeed"});
  const Entry* named = job.settings.first_on(
      {"deepspeed_config", "ds_config", "deepspeed_config_file", "deepspeed"});
  const bool is_asked_for = named || by_accelerate;
  if (named && is_one_of(named->word(), {"true"}) && !named->is_section) named = nullptr;
  if (!named && by_accelerate)
    named =
        accelerate.first_on({"deepspeed_config_file", "deepspeed_config.deepspeed_config_file"});

  if (named && named->is_section) {
    for (const auto& [name, entry] : job.settings.entries) {
      if (name.starts_with(named->name + '.'))
        adopt(job, &entry, name.substr(named->name.size() + 1));
    }
    return true;
  }
  if (named && job.load(job.deepspeed, *named)) return true;
  if (const std::string stock = named ? stock_config(job, named->value) : ""; !stock.empty()) {
    job.deepspeed.add_defaults(stock);
    for (auto& entry : job.deepspeed.entries) entry.second.at = named->at;
    if (holds(named->value, ".json"))
      job.note(named, fmt::format("{} was not found, so it is taken to be what its name says.",
                                  quote(named->value)));
    return true;
  }
  const bool stands_alone = !job.script_file && job.accelerate.entries.empty();
  for (const shell::Sources::File& file : job.sources.files()) {
    if (!file.given || kind_of(file) != Kind::deepspeed) continue;
    if (!is_asked_for && !stands_alone && job.told.launcher != "deepspeed") break;
    job.deepspeed.add_config(file.letters, job.sources);
    return true;
  }
  if (job.known("training.strategy", named)) {
    job.miss("training.strategy",
             fmt::format("DeepSpeed's config {} was not found; give it after the other files",
                         quote(named->value)),
             named->at, true);
  }
  if (by_accelerate && !named) job.accelerate.add_defaults("deepspeed_config.zero_stage=2");
  return is_asked_for || job.settings.find("zero_stage");
}

void adopt_other_settings(Job& job) {
  const auto accelerates = [&](const std::string& name) {
    return job.accelerate.find({name, "deepspeed_config." + name});
  };
  adopt(job, job.settings.find("zero_stage"), "zero_optimization.stage");
  adopt(job, accelerates("zero_stage"), "zero_optimization.stage");
  adopt(job, accelerates("offload_optimizer_device"), "zero_optimization.offload_optimizer.device");
  adopt(job, accelerates("offload_param_device"), "zero_optimization.offload_param.device");
  if (!job.settings.written({"gradient_accumulation_steps"}))
    adopt(job, accelerates("gradient_accumulation_steps"), "gradient_accumulation_steps");
  if (job.deepspeed.config.empty()) {  // DeepSpeed-Chat and OpenRLHF build it from flags.
    adopt(job, job.settings.first_on({"offload", "adam_offload"}), "zero_optimization.cpu_offload");
    adopt(job, job.settings.first_on({"offload"}), "zero_optimization.cpu_offload_params");
  }
}

void read_offload(Job& job, const std::string& key, const std::string& section,
                  std::string_view old_name) {
  const Sheet& config = job.deepspeed;
  const Entry* const device = job.known(key, config.find(section + ".device"));
  const Entry* const old = config.first_on({old_name});
  if (device && device->is_on() && !is_one_of(device->word(), {"cpu", "nvme", "auto"}))
    job.refuse(*device, quote(device->value) + " is not a place to offload to",
               "write none, cpu or nvme");
  if (device && device->word() != "auto")
    job.state(key, device->is_on() ? device->word() : "none", device);
  if (!device && old) job.state(key, "cpu", old);
  if (is_one_of(job.text(key), {"cpu", "nvme"}))
    job.copy_switch("training.offload.pin_memory", config.find(section + ".pin_memory"));
}

/// The Trainer fills in "auto", and refuses a number that differs from its own. Without it, two
/// of the three sizes give the third.
void read_batch(Job& job) {
  const Sheet& config = job.deepspeed;
  bool has_size = false;
  for (const auto& [key, name] :
       {std::pair{"training.micro_batch", "train_micro_batch_size_per_gpu"},
        {"training.grad_accum", "gradient_accumulation_steps"}}) {
    const Entry* const entry = config.find(name);
    const auto size = job.number(key, entry);
    if (!size) continue;
    has_size = true;
    const auto flag = job.facts.find(key);
    if (flag != job.facts.end() && flag->second.entry &&
        flag->second.entry->form != Form::fallback) {
      if (job.amount(key) == size) continue;
      const std::string clash =
          fmt::format("{} disagrees with {}. The Trainer refuses that", written_text(*entry),
                      written_text(*flag->second.entry));
      job.note(entry, clash + "; DeepSpeed's value is used here.");
      if (job.front_end == &trainer || job.front_end->base == &trainer)
        job.told.refusals.push_back(fmt::format("{}: {}.", job.place(entry), clash));
    }
    job.state(key, *size, entry);
  }
  const Entry* const global = config.find("train_batch_size");
  const auto is_written = [&](std::string_view key) {
    const auto fact = job.facts.find(key);
    return job.misses(key) || (fact != job.facts.end() && fact->second.entry &&
                               fact->second.entry->form != Form::fallback);
  };
  if (!global || global->word() == "auto") {
    if (has_size && !config.find("gradient_accumulation_steps") &&
        !job.facts.contains("training.grad_accum"))
      job.state("training.grad_accum", 1);
  } else if (!is_written("training.micro_batch")) {
    if (!job.facts.contains("training.grad_accum")) job.state("training.grad_accum", 1);
    job.divide_batch("training.micro_batch", *global,
                     job.amount("training.grad_accum").value_or(0));
  } else if (!is_written("training.grad_accum")) {
    job.divide_batch("training.grad_accum", *global,
                     job.amount("training.micro_batch").value_or(0));
  }
}

std::string wire_type(const Entry& entry) {
  const std::string type = entry.word();
  return holds(type, "32") ? "fp32" : type.starts_with('b') ? "bf16" : "fp16";
}

/// DeepSpeed counts a bucket in elements of the type on the wire.
double element_bytes(const std::string& reduce_type, const std::string& precision) {
  return is_one_of(reduce_type.empty() ? precision : reduce_type, {"fp32", "tf32"}) ? 4 : 2;
}

}  // namespace

bool read_deepspeed(Job& job) {
  if (!find_config(job)) return false;
  adopt_other_settings(job);
  const Sheet& config = job.deepspeed;
  const Entry* const section = config.find("zero_optimization");
  const Entry* const staged = config.find("zero_optimization.stage");
  const bool is_old_switch = section && !section->is_section && section->is_on();
  const double stage = job.number("training.strategy", staged).value_or(is_old_switch ? 1 : 0);
  if (stage != 0 && stage != 1 && stage != 2 && stage != 3)
    job.refuse(*staged, staged->value + " is not a stage of ZeRO", "write 0, 1, 2 or 3");
  if (config.entries.empty() && !job.misses("training.strategy")) {
    const Entry* const asked = job.settings.find("deepspeed");
    job.miss("training.strategy", "the job uses DeepSpeed, and builds its config in Python",
             asked ? asked->at : 0, true);
  }
  job.state("training.strategy", fmt::format("zero{}", static_cast<int>(stage)),
            staged ? staged : section);

  read_offload(job, "training.offload.optimizer", "zero_optimization.offload_optimizer",
               "zero_optimization.cpu_offload");
  if (stage == 3)
    read_offload(job, "training.offload.params", "zero_optimization.offload_param",
                 "zero_optimization.cpu_offload_params");
  const Entry* const overlap = config.find("zero_optimization.overlap_comm");
  if (overlap && overlap->word() != "auto") job.copy_switch("training.overlap_comm", overlap);
  if (const Entry* type =
          job.known("training.reduce_dtype", config.find("communication_data_type")))
    job.state("training.reduce_dtype", wire_type(*type), type);
  if (stage == 3) {
    const auto copy = [&](std::string_view key, const std::string& name) {
      const Entry* const entry =
          config.find({"zero_optimization.stage3_" + name, "zero_optimization." + name});
      if (const auto count = job.number(key, entry)) job.state(key, *count, entry);
    };
    copy("training.max_reuse_distance", "max_reuse_distance");
    copy("training.max_live_parameters", "max_live_parameters");
    copy("training.prefetch_parameters", "prefetch_bucket_size");
    const Entry* const group = config.find("zero_optimization.zero_hpz_partition_size");
    if (job.number("training.shard_group", group) > 1)
      job.copy_number("training.shard_group", group);
  }
  if (const Entry* type = config.find("optimizer.type")) {
    read_optimizer(job, type);
    if (job.text("training.optimizer") == "adamw" &&
        !config.first_on({"optimizer.params.torch_adam"}))
      job.state("training.optimizer", "adamw-fused", type);
  }
  read_batch(job);
  return true;
}

void read_deepspeed_bucket(Job& job) {
  const Entry* const bucket = job.deepspeed.find("zero_optimization.reduce_bucket_size");
  const auto elements = job.number("training.bucket_size", bucket);
  const double bytes =
      element_bytes(job.text("training.reduce_dtype"), job.text("training.precision"));
  if (elements > 0 && elements < 1e12)
    job.state("training.bucket_size", exact_text(Bytes{*elements * bytes}), bucket);
}

Puts deepspeed_puts(const Job& job, std::string_view key, const Wanted& wanted) {
  const std::string value = wanted[key];
  const bool is_default = value.empty();
  const auto zero = [](const std::string& name, std::string text) {
    return Put{&Job::deepspeed, "zero_optimization." + name, std::move(text)};
  };
  if (key == "training.overlap_comm") return {zero("overlap_comm", value)};
  if (key == "training.shard_group") return {zero("zero_hpz_partition_size", value)};
  if (key == "training.max_reuse_distance") return {zero("stage3_max_reuse_distance", value)};
  if (key == "training.max_live_parameters") return {zero("stage3_max_live_parameters", value)};
  if (key == "training.prefetch_parameters") return {zero("stage3_prefetch_bucket_size", value)};
  if (key == "training.reduce_dtype") return {{&Job::deepspeed, "communication_data_type", value}};
  if (key == "training.bucket_size") {
    Bytes size;
    const Node text(value);
    if (!is_default) read(Field{text, key}, size);
    const double elements = size.value() / element_bytes(wanted["training.reduce_dtype"],
                                                         job.text("training.precision"));
    return {zero("reduce_bucket_size", is_default ? "" : fmt::format("{:.0f}", elements))};
  }
  Puts puts;
  if (key == "training.offload.pin_memory") {
    for (const std::string section : {"offload_optimizer", "offload_param"}) {
      if (job.deepspeed.find("zero_optimization." + section))
        puts.push_back(zero(section + ".pin_memory", value));
    }
  }
  if (key == "training.precision") {
    for (const std::string type : {"bf16", "fp16"}) {
      const std::string enabled = job.deepspeed.word({type + ".enabled"});
      const bool follows_flags = !job.settings.entries.empty() && job.front_end != &own_script;
      if (enabled == "auto" ? !follows_flags : !enabled.empty() || holds(value, type))
        puts.push_back({&Job::deepspeed, type + ".enabled", holds(value, type) ? "true" : "false"});
    }
  }
  return puts;
}

}  // namespace stepsim::formats::jobs
