// The keys are those of torchtitan/config/job_config.py in 0.2.2.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "formats/launch/frameworks.hpp"
#include "formats/launch/torchtitan.hpp"
#include "formats/layouts/torchtitan.hpp"

namespace stepsim::formats {
namespace {

Node::Map toml_settings(const TitanJob& job) {
  const Training& training = job.layout.training;
  const Data& data = job.result.scenario.data;
  const bool is_fp8 = training.precision == Precision::fp8;
  const Setting<double>& interval = training.save.interval.every_steps;
  Node::Map settings{
      {"model.name", job.flavor.family},
      {"model.flavor", job.flavor.name},
      {"model.hf_assets_path", job.assets()},
      {"model.converters", only_if(is_fp8, Node::List{"quantize.linear.float8"})},
      {"training.dataset", "c4"},
      {"training.seq_len", training.seq_len.value_or(1)},
      {"training.steps", steps_of(job.result)},
      {"training.dtype", only_if(training.precision == Precision::pure_bf16, "bfloat16")},
      {"training.mixed_precision_param",
       only_if(*training.precision <= Precision::tf32, "float32")},
      {"training.enable_cpu_offload", only_if(offloads_state(training))},
      {"training.dataloader.num_workers", only_if(data.workers.stated(), *data.workers)}};
  for (const auto group :
       {torchtitan_batch, torchtitan_degrees, torchtitan_stages, torchtitan_recomputation}) {
    const Node::Map more = group(job.layout, TitanConfig::toml);
    settings.insert(settings.end(), more.begin(), more.end());
  }
  settings.insert(
      settings.end(),
      {{"parallelism.context_parallel_rotate_method",  // Its word for a ring.
        only_if(job.layout.degrees().context > 1, "alltoall")},
       {"optimizer.implementation", training.optimizer == Optimizer::adamw ? "foreach" : "fused"},
       {"compile.enable", *training.compile},
       {"quantize.linear.float8.filter_fqns", only_if(is_fp8, Node::List{"output"})},
       {"checkpoint.enable", only_if(interval.stated())},
       {"checkpoint.interval", only_if(interval.stated(), std::ceil(interval.value_or(0)))}});
  std::erase_if(settings, [](const auto& setting) { return setting.second.is_null(); });
  return settings;
}

}  // namespace

std::string torchtitan_toml(const TitanJob& job) {
  std::vector<std::pair<std::string, std::string>> tables;
  for (const auto& [name, value] : toml_settings(job)) {
    const std::size_t dot = name.rfind('.');
    const std::string section = name.substr(0, dot);
    auto table = std::ranges::find(tables, section, &std::pair<std::string, std::string>::first);
    if (table == tables.end()) table = tables.emplace(table, section, "");
    table->second +=
        fmt::format("{} = {}\n", name.substr(dot + 1), titan_literal(value, TitanConfig::toml));
  }
  std::string text;
  for (const auto& [section, lines] : tables) text += fmt::format("\n[{}]\n{}", section, lines);
  return text;
}

}  // namespace stepsim::formats
