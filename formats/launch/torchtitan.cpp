#include "formats/launch/torchtitan.hpp"

#include <fmt/format.h>

#include "formats/launch/frameworks.hpp"
#include "formats/launch/scripts.hpp"

namespace stepsim::formats {
namespace {

constexpr Flavor own_flavor{"llama3", "YOUR_FLAVOR", "", "YOUR_MODEL"};

/// What torchtitan checks when it starts, and a plan's stated settings may break.
void add_torchtitan_refusals(const TitanJob& job, std::vector<std::string>& notes) {
  const ModelConfig& model = *job.result.scenario.model;
  const Training& training = job.layout.training;
  const Degrees degrees = job.layout.degrees();
  const auto refuses = [&](bool applies, std::string_view what) {
    if (applies) notes.push_back(fmt::format("torchtitan will refuse {}.", what));
  };
  const int groups = static_cast<int>(config_number(model, {"num_key_value_heads"}));
  const int head_parts =
      degrees.tensor * (training.context_method == ContextMethod::ulysses ? degrees.context : 1);
  refuses(groups % head_parts != 0,
          fmt::format("to split the {} key and value heads among {} GPUs", groups, head_parts));
  refuses(degrees.stages > 1 && config_flag(model, "tie_word_embeddings", false),
          "a pipeline for a model with tied embeddings");
  refuses(config_number(model, {"num_experts", "n_routed_experts"}) > 0 &&
              degrees.expert < degrees.tensor,
          "an expert_parallel below tensor_parallel");
  const int group = training.strategy == Strategy::hsdp    ? *training.shard_group
                    : *training.strategy > Strategy::zero0 ? job.layout.replicas()
                                                           : degrees.context;
  refuses(group * degrees.tensor % degrees.expert != 0,
          "an expert_parallel that does not divide the GPUs that share the weights: use fsdp");
  const int length = training.seq_len.value_or(0);
  const int parts = (training.sequence_parallel == true ? degrees.tensor : 1) *
                    (degrees.context > 1 ? 2 * degrees.context : 1);
  refuses(length % parts != 0, fmt::format("a seq_len that is no multiple of {}", parts));
  refuses(job.flavor.longest_context > 0 && length > job.flavor.longest_context,
          fmt::format("a seq_len above this model's {}", job.flavor.longest_context));
  refuses(job.layout.virtual_stages() == 1 && *training.grad_accum < degrees.stages &&
              training.pipeline_schedule != PipelineSchedule::gpipe,
          "1F1B with fewer micro-batches than stages");
}

/// Where the recipe has a setting, but not quite the one that was simulated.
void add_near_misses(const TitanJob& job, std::vector<std::string>& notes) {
  const Training& training = job.layout.training;
  if (training.checkpointing->selective) {
    notes.emplace_back(
        "torchtitan 0.4 has no selective mode. The recipe saves attention and two products of each "
        "layer, which is the nearest.");
  }
  if (job.layout.degrees().context > 1 && training.context_method == ContextMethod::ring) {
    notes.emplace_back(
        "torchtitan 0.4 has no ring. The recipe gathers the keys and values, which sends as much "
        "and takes more memory.");
  }
  if (job.result.scenario.data.padding == Padding::longest)
    notes.emplace_back("torchtitan packs texts to seq_len, so it cannot run padding: longest.");
}

std::string toml_file(const Plan& plan, const TitanJob& job, const std::string& start) {
  const std::string settings = torchtitan_toml(job);
  std::string text = fmt::format(
      "# Written by stepsim plan, for torchtitan 0.2. In launch.sh, start it with\n"
      "#   {} --job.config_file \"{}/job.toml\"\n",
      start, here);
  for (const std::string& sentence : lost_settings(plan, {{"job.toml", settings}}, "0.2"))
    text += fmt::format("# {}\n", sentence);
  const Degrees degrees = job.layout.degrees();
  if (job.layout.training.strategy == Strategy::ddp && degrees.context == 1 &&
      job.layout.data_ranks() > 1 && degrees.split_the_model())
    text += "# 0.2 will refuse ddp for a model that is split: shard it too.\n";
  return text + settings;
}

}  // namespace

LaunchFiles torchtitan_files(const Plan& plan, const std::string& program) {
  const Scenario& scenario = plan.result().scenario;
  const Flavor* const flavor = flavor_of(*scenario.model);
  const int layers =
      static_cast<int>(config_number(*scenario.model, {"num_hidden_layers", "n_layer"}));
  const TitanJob job{plan.result(),
                     {scenario.training, plan.gpus(), flavor ? flavor->layers() : layers},
                     flavor ? *flavor : own_flavor};
  std::string start = program.empty() ? "-m torchtitan.train" : shell_word(program);
  const Launch launch{
      .exports =
          fmt::format("export PYTHONPATH=\"{}:${{PYTHONPATH:-.}}\"  # For recipe.py.\n", here),
      .command = fmt::format("{} --module recipe --config {}", start, recipe_function)};
  LaunchFiles made{
      {{"launch.sh", launch_script(plan, launch)}, {"recipe.py", torchtitan_recipe(job)}}};

  if (!flavor) {
    made.notes.push_back(fmt::format(
        "torchtitan has no model of this shape. Add one to it, and name that in place of {}.",
        own_flavor.name));
  }
  add_torchtitan_refusals(job, made.notes);
  add_near_misses(job, made.notes);
  const std::vector<std::string> lost = lost_settings(plan, made.files, "torchtitan 0.4");
  made.notes.insert(made.notes.end(), lost.begin(), lost.end());
  if (start.find_first_of("\r\n") != std::string::npos) start = "SCRIPT";  // It goes in a comment.
  if (job.flavor.in_toml) made.files.push_back({"job.toml", toml_file(plan, job, start)});
  return made;
}

}  // namespace stepsim::formats
