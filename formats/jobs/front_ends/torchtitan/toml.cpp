// torchtitan up to 0.3: a TOML file or a built-in config, and flags such as --training.seq_len.

#include <array>

#include "core/words.hpp"
#include "formats/jobs/front_ends/torchtitan/torchtitan.hpp"

namespace stepsim::formats::jobs {
namespace {

constexpr auto toml_spellings = std::to_array<Spelling>({
    {"training.seq_len", "*", "training.seq_len=*"},
    {"training.compile", "*", "compile.enable=*"},
    {"training.optimizer", "adamw", "optimizer.implementation=foreach"},
    {"training.optimizer", "adamw-fused", "optimizer.implementation=fused"},
    {"data.workers", "*", "training.dataloader.num_workers=*"},
});

/// The name of a setting in 0.2, where an earlier or later release has another.
std::string name_in_toml(const std::string& name) {
  const std::size_t dot = name.rfind('.');
  const std::string key = name.substr(dot + 1);
  if (name == "training.batch_size") return "training.local_batch_size";
  if (name == "training.compile") return "compile.enable";
  if (name == "checkpoint.enable_checkpoint") return "checkpoint.enable";
  const bool has_moved = name.starts_with("training.") || name.starts_with("experimental.") ||
                         name.starts_with("compile.");
  return has_moved && holds(key, "parallel") ? "parallelism." + key : name;
}

void follow_other_names(Sheet& settings) {
  std::vector<Entry> renamed;
  for (const auto& [name, entry] : settings.entries) {
    Entry copy = entry;
    if (const std::size_t at = name.find(".no_"); entry.is_bare && at != std::string::npos) {
      copy.name.erase(at + 1, 3);  // As in --compile.no-enable.
      copy.value = "false";
    }
    copy.name = name_in_toml(copy.name);
    if (copy.name == name) continue;
    entry.is_read = true;
    renamed.push_back(std::move(copy));
  }
  for (const Entry& entry : renamed) {
    const auto present = settings.entries.find(entry.name);
    if (present == settings.entries.end() || present->second.form != Form::flag)
      settings.entries[entry.name] = entry;
  }
}

void read_toml_batch(Job& job) {
  const Sheet& settings = job.settings;
  const Entry* const size = settings.find("training.local_batch_size");
  const Entry* const total = settings.find("training.global_batch_size");
  const bool has_pipeline = job.facts.contains("training.pipeline_parallel");
  const Entry* const part =
      has_pipeline ? settings.find("parallelism.pipeline_parallel_microbatch_size") : size;
  const auto local =
      job.number(has_pipeline ? "training.grad_accum" : "training.micro_batch", size);
  auto micro_batch = job.number("training.micro_batch", part);
  const Entry* const count = settings.find("parallelism.pipeline_parallel_microbatches");
  if (has_pipeline && local && job.number("training.grad_accum", count) >= 1)
    micro_batch = *local / *count->number();
  const double global = job.number("training.grad_accum", total).value_or(0);
  if (!local || !micro_batch) return;
  if (*micro_batch <= 0) job.refuse(*part, "is no size of a batch", "write 1 or more");
  state_torchtitan_batch(job, *local, *micro_batch, part, global, total);
  if (has_pipeline && global <= 0)
    job.state("training.grad_accum", job.amount("training.grad_accum").value_or(1), size);
}

void read_toml_recomputation(Job& job) {
  constexpr std::string_view key = "training.checkpointing";
  const Entry* const mode = job.known(key, job.settings.find("activation_checkpoint.mode"));
  const Entry* const option = job.settings.find("activation_checkpoint.selective_ac_option");
  if (!mode) return;
  if (is_one_of(mode->word(), {"none", "full"})) return job.state(key, mode->word(), mode);
  if (mode->word() != "selective")
    job.leave_out(mode, "it is simulated as selective recomputation, whatever the budget");
  if (mode->word() != "selective" || !option || option->word() == "op")
    return job.state(key, "selective", mode);
  if (const auto every = job.number(key, option))
    job.state(key, *every > 1 ? Node(1 / *every) : Node("full"), option->at != 0 ? option : mode);
}

void read_toml_precision(Job& job) {
  const Sheet& settings = job.settings;
  const Entry* const converters = settings.find("model.converters");
  const bool converts =
      converters && (holds(converters->word(), "float8") || holds(converters->word(), "mx"));
  read_torchtitan_precision(
      job, converts ? converters : settings.first_on({"float8.enable_float8_linear"}));
  const bool shards =
      job.text("training.strategy") != "ddp" &&
      job.ranks().value_or(2) * job.amount("training.context_parallel").value_or(1) > 1;
  if (shards || job.text("training.precision") != "bf16" || settings.written({"module"})) return;
  // FSDP does the casting. Without it there is autocast, unless the model is split.
  const bool is_split = job.facts.contains("training.tensor_parallel") ||
                        job.facts.contains("training.pipeline_parallel");
  job.state("training.precision", is_split ? "fp32" : "bf16-amp");
  if (is_split)
    job.note(nullptr, "With one data-parallel rank, this release of torchtitan computes in fp32.");
}

void read_toml(Job& job) {
  follow_other_names(job.settings);
  const Sheet& settings = job.settings;
  read_torchtitan_layout(job);
  read_toml_batch(job);
  read_toml_recomputation(job);
  read_toml_precision(job);
  job.copy_number("training.seq_len", settings.find("training.seq_len"));
  job.copy_number("data.workers", settings.find("training.dataloader.num_workers"));
  job.copy_switch("training.compile", settings.find("compile.enable"));
  if (const Entry* parts = settings.find("compile.components");
      parts && !holds(parts->word(), "model") && job.text("training.compile") == "true")
    job.state("training.compile", false, parts);
  if (job.facts.contains("training.tensor_parallel")) {
    job.copy_switch("training.sequence_parallel",
                    settings.find("parallelism.enable_sequence_parallel"));
    job.copy_switch("training.overlap_tensor_comm",
                    settings.find("parallelism.enable_async_tensor_parallel"));
  }
  if (job.facts.contains("training.context_parallel")) {
    job.state("training.context_method", "ring");
    if (const Entry* method = settings.find("parallelism.context_parallel_rotate_method");
        method && method->word() == "allgather")
      job.leave_out(method, "it is simulated as a ring, which sends as much and takes less memory");
  }
  if (job.amount("training.grad_accum") > 1 && !job.facts.contains("training.pipeline_parallel"))
    job.state("training.sync_every_pass", true);

  const Entry* const kernel = settings.find({"optimizer.fused", "optimizer.implementation"});
  const bool is_fused = kernel && is_one_of(kernel->word(), {"fused", "true"});
  job.state("training.optimizer", is_fused ? "adamw-fused" : "adamw", kernel);
  if (const Entry* name = settings.find("optimizer.name");
      name && !name->word().starts_with("adam"))
    read_optimizer(job, name);
  if (settings.first_on({"checkpoint.enable"}))
    job.copy_number("training.save.every_steps", settings.find("checkpoint.interval"));
}

bool recognises_toml(const Sheet& settings, std::string_view program) {
  return holds(program, "torchtitan") ||
         settings.written({"model.flavor", "job.config_file", "training.local_batch_size",
                           "parallelism.tensor_parallel_degree", "activation_checkpoint.mode"});
}

}  // namespace

const FrontEnd torchtitan{
    .name = "torchtitan",
    .command = "-m torchtitan.train --job.config_file",
    .defaults =
        "model.name=llama3 model.flavor=debugmodel training.local_batch_size=8 "
        "training.seq_len=2048 "
        "training.global_batch_size=-1 parallelism.pipeline_parallel_microbatch_size=1 "
        "parallelism.enable_async_tensor_parallel=false activation_checkpoint.mode=selective "
        "parallelism.context_parallel_rotate_method=allgather compile.enable=false "
        "activation_checkpoint.selective_ac_option=2 optimizer.implementation=fused",
    .recognises = recognises_toml,
    .read = read_toml,
    .spellings = toml_spellings,
    .base = &torchtitan_base};

}  // namespace stepsim::formats::jobs
