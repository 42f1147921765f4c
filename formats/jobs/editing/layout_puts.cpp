// The layout's settings under Megatron and torchtitan, where one key may take several.

#include <algorithm>

#include "core/names.hpp"
#include "core/words.hpp"
#include "formats/jobs/editing/puts.hpp"
#include "formats/jobs/front_ends/torchtitan/torchtitan.hpp"
#include "formats/layouts/megatron.hpp"
#include "formats/layouts/torchtitan.hpp"

namespace stepsim::formats::jobs {
namespace {

bool is_degree(std::string_view name) {
  return name.ends_with("_parallel") || is_one_of(name, {"context_method", "overlap_tensor_comm"});
}

bool is_of_stages(std::string_view name) {
  return name.starts_with("pipeline_") || name.ends_with("_stage_layers") ||
         name == "virtual_stages";
}

bool is_of_batch(std::string_view name) { return is_one_of(name, {"micro_batch", "grad_accum"}); }

void add_puts(Puts& puts, const Node::Map& settings, Sheet Job::*sheet = &Job::settings) {
  for (const auto& [name, value] : settings) {
    puts.push_back({sheet, name,
                    value.is_null() ? ""
                    : value.text()  ? *value.text()
                                    : titan_literal(value, TitanConfig::toml)});
  }
}

/// Where the job has its own word for a setting, that one stays.
void keep_megatron_words(const Sheet& settings, const JobLayout& layout, Puts& puts) {
  const bool counts_stages = settings.written({"num_virtual_stages_per_pipeline_rank"});
  const bool had_stages = std::ranges::any_of(puts, [](const Put& put) {
    return put.name == "num_layers_per_virtual_pipeline_stage" && !put.value.empty();
  });
  for (Put& put : puts) {
    if (counts_stages && had_stages && holds(put.name, "virtual"))
      put.value = put.name.starts_with("num_layers") ? "" : std::to_string(layout.virtual_stages());
  }
  std::erase_if(puts, [&](const Put& put) {
    return put.name.ends_with("_parallel_size") && put.value == "1" &&
           put.name != "expert_tensor_parallel_size" && !settings.written({put.name});
  });
}

std::optional<Puts> megatron_puts(const Job& job, std::string_view name, JobLayout layout) {
  const Sheet& settings = job.settings;
  const Entry* const layers = settings.find({"num_layers", "encoder_num_layers"});
  layout.layers = layers ? pipeline_parts(layers->number().value_or(0)) : 0;
  const bool is_of_sharding =
      job.deepspeed.config.empty() &&
      is_one_of(name, {"strategy", "shard_group", "overlap_comm", "bucket_size", "reduce_dtype"});
  Puts puts;
  if (is_of_stages(name)) {
    add_puts(puts, megatron_stages(layout));
  } else if (is_degree(name)) {
    add_puts(puts, megatron_degrees(layout));
  } else if (name == "checkpointing") {
    add_puts(puts, megatron_recomputation(layout));
  } else if (is_of_sharding) {
    if (settings.word({"ckpt_format"}) == "fsdp_dtensor" &&
        !holds(name_of(layout.training.strategy.value_or(Strategy::ddp)), "sdp"))
      puts.push_back({&Job::settings, "ckpt_format", ""});
    add_puts(puts, megatron_sharding(layout));
  } else if (name.starts_with("offload.") && job.deepspeed.config.empty()) {
    add_puts(puts, megatron_offload(layout));
  } else {
    return std::nullopt;
  }
  if (is_degree(name) || name == "strategy")
    add_puts(puts, megatron_environment(layout), &Job::environment);
  keep_megatron_words(settings, layout, puts);
  return puts;
}

/// Whether the job gets the value without being told.
bool torchtitan_infers(const Job& job, const JobLayout& layout, const Put& put) {
  const Entry* const present = job.settings.find(put.name);
  const bool is_open = !present || present->number() < 0;
  if (put.name.ends_with("shard_degree")) return is_open;
  if (put.name.ends_with("global_batch_size") || put.name.ends_with("per_train_step"))
    return is_open && (layout.degrees().stages > 1 || layout.training.grad_accum == 1);
  if (put.name.ends_with("reshard_after_forward"))
    return put.value == "default" && present && present->word() == "always";
  return false;
}

std::optional<Puts> torchtitan_puts(const Job& job, std::string_view name, JobLayout layout) {
  const bool is_recipe = job.front_end == &torchtitan_recipe;
  const TitanConfig config = is_recipe ? TitanConfig::recipe : TitanConfig::toml;
  const Flavor* const flavor = flavor_in(job.settings);
  layout.layers = flavor ? flavor->layers() : 0;
  Puts puts;
  if (name == "checkpointing") {
    if (!is_recipe && job.settings.written({"module"})) return puts;  // 0.3 has no flag for it.
    add_puts(puts, torchtitan_recomputation(layout, config));
    const std::string line =
        recipe_import(puts.front().value.substr(0, puts.front().value.find('(')));
    if (!line.empty()) puts.insert(puts.begin(), {&Job::settings, "import", line});
    return puts;
  }
  if (name == "sequence_parallel") return std::nullopt;
  if (!is_degree(name) && !is_of_stages(name) && !is_of_batch(name) &&
      !is_one_of(name, {"strategy", "shard_group"}))
    return std::nullopt;
  add_puts(puts, torchtitan_degrees(layout, config));
  if (is_of_stages(name)) add_puts(puts, torchtitan_stages(layout, config));
  add_puts(puts, torchtitan_batch(layout, config));
  std::erase_if(puts, [&](const Put& put) {
    // In a recipe, context parallelism also takes another class of attention.
    const bool needs_code = is_recipe && put.name.ends_with("context_parallel_degree") &&
                            (put.value == "1" || !job.facts.contains("training.context_parallel"));
    return needs_code || torchtitan_infers(job, layout, put);
  });
  return puts;
}

}  // namespace

std::optional<Puts> layout_puts(const Job& job, std::string_view key, const Wanted& wanted) {
  constexpr std::string_view section = "training.";
  const bool is_torchtitan = job.front_end->base == &torchtitan_base;
  if (!key.starts_with(section) || (!is_torchtitan && job.front_end != &megatron))
    return std::nullopt;
  const double gpus = wanted.number("cluster.gpus_per_node") * wanted.number("cluster.nodes");
  const JobLayout layout{wanted.scenario().training, static_cast<int>(std::clamp(gpus, 1.0, 1e9))};
  key.remove_prefix(section.size());
  return is_torchtitan ? torchtitan_puts(job, key, layout) : megatron_puts(job, key, layout);
}

}  // namespace stepsim::formats::jobs
