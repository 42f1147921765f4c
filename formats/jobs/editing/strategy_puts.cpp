#include <fmt/format.h>

#include <algorithm>

#include "core/words.hpp"
#include "formats/jobs/front_end.hpp"

namespace stepsim::formats::jobs {
namespace {

std::string device_of(const Wanted& wanted, std::string_view key) {
  return wanted[key].empty() ? "none" : wanted[key];
}

/// Whether Accelerate's config, and not the Trainer's own flags, is the place to choose.
bool accelerate_chooses(const Job& job) {
  return !job.accelerate.config.empty() &&
         (is_one_of(job.accelerate.word({"distributed_type"}), {"deepspeed", "fsdp"}) ||
          job.front_end == &own_script);
}

/// A config that leaves batch sizes and precision to the Trainer. The rest is edited into it.
JobFile fresh_config(const Job& job, char stage) {
  const std::string folder = shell::folder_of(job.sources.files().front().path);
  std::string name = fmt::format("ds_zero{}.json", stage);
  const auto is_taken = [&](const shell::Sources::File& file) {
    return shell::base_name(file.path) == name;
  };
  while (std::ranges::any_of(job.sources.files(), is_taken)) name.insert(0, "new_");
  return {folder.empty() ? name : fmt::format("{}/{}", folder, name),
          fmt::format(R"({{
  "zero_optimization": {{
    "stage": {}{}
  }},
  "bf16": {{"enabled": "auto"}},
  "fp16": {{"enabled": "auto"}},
  "train_micro_batch_size_per_gpu": "auto",
  "gradient_accumulation_steps": "auto",
  "gradient_clipping": "auto"
}}
)",
                      stage,
                      stage == '3' ? ",\n    \"reduce_bucket_size\": \"auto\",\n    "
                                     "\"stage3_gather_16bit_weights_on_model_save\": true"
                                   : "")};
}

/// Whether the job needs a setting that only DeepSpeed's JSON has.
bool needs_json(const Job& job, const Wanted& wanted) {
  const Names keys{"training.overlap_comm",        "training.shard_group",
                   "training.reduce_dtype",        "training.max_reuse_distance",
                   "training.max_live_parameters", "training.prefetch_parameters",
                   "training.offload.pin_memory",  "training.bucket_size"};
  return std::ranges::any_of(keys, [&](std::string_view key) {
    return !wanted[key].empty() && wanted[key] != job.text(key);
  });
}

void put_zero(const Job& job, const Wanted& wanted, Puts& puts, JobFile& new_config) {
  const char stage = wanted["training.strategy"].back();
  const std::string optimizer = device_of(wanted, "training.offload.optimizer");
  const std::string params = stage == '3' ? device_of(wanted, "training.offload.params") : "none";
  const bool has_json =
      !job.deepspeed.config.empty() || job.settings.find("deepspeed.zero_optimization");
  const bool is_preset =
      job.front_end == &swift && job.settings.word({"deepspeed"}).starts_with("zero");

  if (!has_json && job.settings.find("zero_stage")) {
    puts.push_back({&Job::settings, "zero_stage", {stage}});
    puts.push_back({&Job::settings,
                    job.settings.find({"adam_offload", "pretrain"}) ? "adam_offload" : "offload",
                    optimizer == "none" ? "false" : "true"});
  } else if (!has_json && accelerate_chooses(job) &&
             (!needs_json(job, wanted) || job.front_end == &own_script)) {
    puts.push_back({&Job::accelerate, "distributed_type", "DEEPSPEED"});
    puts.push_back({&Job::accelerate, "deepspeed_config.zero_stage", {stage}});
    puts.push_back({&Job::accelerate, "deepspeed_config.offload_optimizer_device", optimizer});
    puts.push_back({&Job::accelerate, "deepspeed_config.offload_param_device", params});
  } else if (!has_json && is_preset && !needs_json(job, wanted) &&
             params == (stage == '3' ? optimizer : "none") && optimizer != "nvme" &&
             (optimizer == "none" || stage > '1')) {
    puts.push_back({&Job::settings, "deepspeed",
                    fmt::format("zero{}{}", stage, optimizer == "cpu" ? "_offload" : "")});
  } else if (has_json || job.front_end != &own_script) {
    if (!has_json) {
      new_config = fresh_config(job, stage);
      if (accelerate_chooses(job))
        puts.push_back({&Job::accelerate, "distributed_type", "MULTI_GPU"});
      puts.push_back({&Job::settings, "deepspeed", shell::base_name(new_config.path)});
    }
    puts.push_back({&Job::deepspeed, "zero_optimization.stage", {stage}});
    for (const auto& [section, device, old_name] :
         {std::tuple{"offload_optimizer", optimizer, "cpu_offload"},
          {"offload_param", params, "cpu_offload_params"}}) {
      const std::string name = fmt::format("zero_optimization.{}.device", section);
      if (device != "none" || job.deepspeed.find(name))
        puts.push_back({&Job::deepspeed, name, device});
      if (device == "none")
        puts.push_back({&Job::deepspeed, fmt::format("zero_optimization.{}", old_name), ""});
    }
  }
}

void put_fsdp(const Job& job, const Wanted& wanted, Puts& puts) {
  const std::string strategy = wanted["training.strategy"];
  const std::string sharding = strategy == "hsdp"   ? "hybrid_shard"
                               : strategy == "fsdp" ? "full_shard"
                                                    : "shard_grad_op";
  std::string upper = sharding;
  for (char& letter : upper)
    letter = letter == '_' ? letter : static_cast<char>(letter - 'a' + 'A');
  const bool offloads =
      wanted["training.offload.params"] == "cpu" || wanted["training.offload.optimizer"] == "cpu";
  const bool by_accelerate = accelerate_chooses(job);
  const auto sheet = by_accelerate ? &Job::accelerate : &Job::settings;

  if (by_accelerate) {
    puts.push_back({sheet, "distributed_type", "FSDP"});
    if (!job.accelerate.find("fsdp_config.fsdp_auto_wrap_policy"))
      puts.push_back({sheet, "fsdp_config.fsdp_auto_wrap_policy", "TRANSFORMER_BASED_WRAP"});
    if (!job.accelerate.find(
            {"fsdp_config.fsdp_sharding_strategy", "fsdp_config.fsdp_reshard_after_forward"}))
      puts.push_back({sheet, "fsdp_config.fsdp_sharding_strategy", upper});
    if (offloads) puts.push_back({sheet, "fsdp_config.fsdp_offload_params", "true"});
  } else if (job.front_end != &own_script) {
    const std::string options = fmt::format("{} auto_wrap{}", sharding, offloads ? " offload" : "");
    puts.push_back({sheet, "fsdp",
                    job.front_end == &axolotl
                        ? fmt::format("[{}]", joined(split(options, " "), ","))
                        : options});
  }
  for (const auto holder : {sheet, &Job::fsdp}) {
    for (const auto& [name, entry] : (job.*holder).entries) {
      const bool is_switch = is_one_of(entry.word(), {"true", "false"});
      if (name.ends_with("sharding_strategy") || name.ends_with("reshard_after_forward"))
        puts.push_back({holder, name,
                        !is_switch                   ? upper
                        : strategy == "fsdp-grad-op" ? "false"
                                                     : "true"});
      if (name.ends_with("offload_params") || name.ends_with("cpu_offload"))
        puts.push_back({holder, name, offloads ? "true" : "false"});
    }
  }
}

std::string first_gpus(const std::vector<std::string>& listed, std::size_t count) {
  std::vector<std::string> gpus(listed.begin(), listed.begin() + std::min(count, listed.size()));
  for (int next = 0; gpus.size() < count; ++next) {
    if (std::ranges::count(gpus, std::to_string(next)) == 0) gpus.push_back(std::to_string(next));
  }
  return joined(gpus, ",");
}

}  // namespace

Puts strategy_puts(const Job& job, const Wanted& wanted, JobFile& new_config) {
  const std::string strategy = wanted["training.strategy"];
  const bool is_zero = strategy.starts_with("zero");
  const bool is_fsdp = holds(strategy, "sdp");
  if (!is_zero && !is_fsdp && !is_one_of(strategy, {"ddp", "single"})) return {};
  Puts puts;
  if (!is_zero && job.front_end != &own_script) {
    for (const char* name : {"deepspeed", "deepspeed_config"})
      puts.push_back({&Job::settings, name, ""});
  }
  if (!is_fsdp) {
    for (const char* name : {"fsdp", "fsdp_config", "fsdp_transformer_layer_cls_to_wrap"})
      puts.push_back({&Job::settings, name, ""});
  }
  if (is_zero) put_zero(job, wanted, puts, new_config);
  if (is_fsdp) put_fsdp(job, wanted, puts);
  if (!is_zero && !is_fsdp && accelerate_chooses(job))
    puts.push_back({&Job::accelerate, "distributed_type", "MULTI_GPU"});

  // These two start torchrun only when they are told to, or LLaMA-Factory on several GPUs.
  const bool starts_itself =
      job.told.launcher == "python" && !job.python_words && strategy != "single";
  if (starts_itself && job.front_end == &llama_factory)
    puts.push_back({&Job::environment, "FORCE_TORCHRUN", "1"});
  if (starts_itself && job.front_end == &swift)
    puts.push_back({&Job::environment, "NPROC_PER_NODE",
                    fmt::format("{}", wanted.number("cluster.gpus_per_node"))});
  return puts;
}

Puts gpu_count_puts(const Job& job, const Wanted& wanted) {
  const auto gpus =
      static_cast<std::size_t>(std::clamp(wanted.number("cluster.gpus_per_node"), 1.0, 1024.0));
  const double nodes = wanted.number("cluster.nodes");
  const std::string node_count = fmt::format("{}", nodes);
  const std::string& launcher = job.told.launcher;
  if (job.program == "run_train.sh") return {{&Job::environment, "NGPU", std::to_string(gpus)}};
  Puts puts;
  const auto update = [&](Sheet Job::*sheet, Names names, const std::string& value) {
    const Entry* const entry = (job.*sheet).written(names);
    if (entry) puts.push_back({sheet, entry->name, value});
    return entry != nullptr;
  };

  if (job.amount("cluster.nodes").value_or(1) != nodes) {
    update(&Job::slurm, {"nodes"}, node_count);
    if (launcher == "deepspeed") puts.push_back({&Job::launcher, "num_nodes", node_count});
    if (launcher == "torchrun" && job.launcher.last_word)
      puts.push_back({&Job::launcher, "nnodes", node_count});
    if (launcher == "accelerate" || !job.accelerate.entries.empty())
      puts.push_back({&Job::accelerate, "num_machines", node_count});
    if (launcher == "torchrun" && !job.launcher.last_word)
      puts.push_back({&Job::environment, "NNODES", node_count});
  }
  const std::string processes = fmt::format("{}", static_cast<double>(gpus) * nodes);
  bool is_counted = update(&Job::accelerate, {"num_processes"}, processes) ||
                    update(&Job::settings, {"num_processes"}, processes);
  if (job.amount("cluster.gpus_per_node") == static_cast<double>(gpus)) return puts;

  const std::string count = std::to_string(gpus);
  if (const Entry* resource = job.slurm.written({"gpus_per_node", "gres"}))
    puts.push_back({&Job::slurm, resource->name,
                    resource->value.substr(0, resource->value.rfind(':') + 1) + count});
  if (launcher == "srun" || launcher == "mpirun")
    is_counted = update(&Job::slurm, {"ntasks_per_node", "npernode"}, count) ||
                 update(&Job::slurm, {"ntasks", "np"}, processes);
  if (const Entry* listed = job.accelerate.written({"gpu_ids"}); listed && listed->word() != "all")
    is_counted = update(&Job::accelerate, {"gpu_ids"}, first_gpus(listed->items(), gpus));
  if (const Entry* included = job.launcher.written({"include", "i"});
      included && !holds(included->value, "@")) {
    const std::size_t colon = std::min(included->value.find(':'), included->value.size());
    is_counted = update(&Job::launcher, {included->name},
                        fmt::format("{}:{}", included->value.substr(0, colon),
                                    first_gpus(split(included->value.substr(colon), ":,"), gpus)));
  } else if (job.launcher.last_word &&
             (launcher == "torchrun" || !job.hosts.empty() || job.launcher.written({"num_gpus"}))) {
    puts.push_back({&Job::launcher, launcher == "torchrun" ? "nproc_per_node" : "num_gpus", count});
    is_counted = true;
  }
  if (!job.launcher.last_word && update(&Job::environment, {"NPROC_PER_NODE"}, count))
    is_counted = true;

  const Entry* const visible = job.environment.written({"CUDA_VISIBLE_DEVICES"});
  const std::vector<std::string> listed = visible ? visible->items() : std::vector<std::string>{};
  if (!is_counted || (visible && listed.size() < gpus))
    puts.push_back({&Job::environment, "CUDA_VISIBLE_DEVICES", first_gpus(listed, gpus)});
  return puts;
}

}  // namespace stepsim::formats::jobs
