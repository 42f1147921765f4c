#include <fmt/format.h>

#include <algorithm>

#include "core/words.hpp"
#include "formats/jobs/front_end.hpp"

namespace stepsim::formats::jobs {
namespace {

constexpr std::string_view strategy_key = "training.strategy";

/// FSDP's settings have the same names in all three places, with or without `fsdp_`.
const Entry* fsdp_setting(const Job& job, const std::string& name) {
  const std::string long_name = "fsdp_" + name;
  for (const Sheet* sheet : {&job.accelerate, &job.settings}) {
    if (const Entry* entry =
            sheet->find({long_name, "fsdp_config." + long_name, "fsdp_config." + name}))
      return entry;
  }
  return job.fsdp.find({name, long_name});
}

/// Older files number them.
std::string sharding_named(const std::string& word) {
  if (holds(word, "hybrid") || word == "4" || word == "5") return "hsdp";
  if (holds(word, "shard_grad_op") || word == "2" || word == "false") return "fsdp-grad-op";
  if (holds(word, "no_shard") || word == "3") return "ddp";
  return "fsdp";
}

bool read_fsdp(Job& job) {
  const Entry* const options = job.settings.first_on({"fsdp"});
  const Entry* const config = job.settings.find("fsdp_config");
  const Entry* asked = options;
  if (job.accelerate.word({"distributed_type"}) == "fsdp")
    asked = job.accelerate.find("distributed_type");
  if (!asked) asked = job.accelerate.first_on({"use_fsdp"});
  if (!asked && job.front_end == &axolotl) asked = config;
  if (!asked) return false;
  if (!job.known(strategy_key, asked)) return true;
  if (config && !config->is_section && job.fsdp.config.empty() && !job.load(job.fsdp, *config))
    job.leave_out(config, "the file was not found, and it may change how FSDP shards and offloads");

  const Entry* sharding = fsdp_setting(job, "sharding_strategy");
  if (!sharding) sharding = fsdp_setting(job, "reshard_after_forward");
  if (options && (!sharding || holds(options->word(), "shard"))) sharding = options;
  job.state(strategy_key, sharding_named(sharding ? sharding->word() : ""),
            sharding ? sharding : asked);
  if (job.text(strategy_key) == "ddp") return true;
  const auto degree = [&](const std::string& name) {
    return job.accelerate.find(
        {"parallelism_config.parallelism_config_" + name, "parallelism_config_" + name});
  };
  if (const Entry* copies = degree("dp_replicate_size"); job.number(strategy_key, copies) > 1) {
    job.state(strategy_key, "hsdp", copies);
    job.copy_number("training.shard_group", degree("dp_shard_size"));
  }
  if (sharding && (holds(sharding->word(), "zero2") || sharding->word() == "5"))
    job.leave_out(
        sharding,
        "it gathers the weights once a pass, so it is faster and larger than the hsdp simulated");

  job.copy_number("training.fsdp_version", fsdp_setting(job, "version"));
  if (!job.facts.contains("training.fsdp_version") && !options && job.front_end != &axolotl)
    job.state("training.fsdp_version", 1);
  const Entry* offload = fsdp_setting(job, "offload_params");
  if (!offload) offload = fsdp_setting(job, "cpu_offload");
  if (options && holds(options->word(), "offload")) offload = options;
  if (offload && offload->is_on()) {
    job.state("training.offload.params", "cpu", offload);
    job.state("training.offload.optimizer", "cpu", offload);
  }
  if (const Entry* recompute = fsdp_setting(job, "activation_checkpointing");
      recompute && recompute->is_on())
    job.state("training.checkpointing", "full", recompute);
  return true;
}

/// One process that sees several GPUs.
void read_one_process(Job& job, const Entry* count) {
  const Entry* const map = job.settings.find("device_map");
  const Entry* const quantized = job.settings.first_on({"load_in_4bit", "load_in_8bit"});
  if (map && is_one_of(map->word(), {"auto", "balanced", "balanced_low_0", "sequential"}))
    return job.state(strategy_key, "layer-split", map);
  // The Trainer does not replicate a quantized model, and ms-swift spreads any model by itself.
  if (quantized || job.front_end == &swift)
    return job.state(strategy_key, "layer-split", quantized ? quantized : count);
  job.state(strategy_key, "dp", count);
  if (job.front_end == &own_script) {
    job.note(nullptr,
             "The job is one Python process with several GPUs, so it is taken to use "
             "nn.DataParallel. If it starts a process for each itself, give --strategy ddp.");
  }
}

}  // namespace

void read_strategy(Job& job) {
  if (read_deepspeed(job) || read_fsdp(job)) return;
  if (const Entry* unread = job.accelerate.find("unread_config");
      unread && job.accelerate.config.empty())
    return job.miss(strategy_key,
                    fmt::format("Accelerate's config {} was not found; give it after the script",
                                quote(unread->value)),
                    unread->at, true);
  const auto gpus = job.facts.find("cluster.gpus_per_node");
  const Entry* const count = gpus == job.facts.end() ? nullptr : gpus->second.entry;
  if (job.ranks() == 1 && job.amount("cluster.gpus_per_node") == 1) {
    job.state(strategy_key, "single", count);
  } else if (job.is_distributed) {
    if (gpus != job.facts.end() || !job.told.launcher.empty())
      job.state(strategy_key, "ddp", count);
  } else if (gpus != job.facts.end()) {
    read_one_process(job, count);
  }
  if (job.told.launcher == "accelerate" && job.accelerate.config.empty() &&
      job.front_end->command.empty())
    job.note(nullptr,
             "accelerate launch also reads ~/.cache/huggingface/accelerate/default_config.yaml. If "
             "you have one, give it after the script.");
}

}  // namespace stepsim::formats::jobs
