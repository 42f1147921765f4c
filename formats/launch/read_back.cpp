#include <fmt/format.h>

#include <algorithm>

#include "core/keys.hpp"
#include "formats/jobs/reading.hpp"
#include "formats/jobs/sheet.hpp"
#include "formats/launch/frameworks.hpp"
#include "formats/settings.hpp"

namespace stepsim::formats {
namespace {

/// Whether the key is a setting of the training program that bears on this job.
bool is_a_setting(std::string_view name, const JobLayout& layout) {
  const Degrees degrees = layout.degrees();
  const bool describes_the_job =
      name.starts_with("startup.") || name.starts_with("evaluation.") ||
      name.starts_with("save.") ||
      jobs::is_one_of(name, {"expert_imbalance", "max_steps", "cpu_threads", "offload.pin_memory"});
  if (describes_the_job || name.ends_with("_stage_layers")) return false;  // Any split is written.
  if (jobs::is_one_of(name, {"sequence_parallel", "overlap_tensor_comm"}))
    return degrees.tensor > 1;
  if (jobs::is_one_of(name, {"pipeline_schedule", "virtual_stages"})) return degrees.stages > 1;
  if (name == "context_method") return degrees.context > 1;
  if (name == "expert_tensor_parallel") return degrees.expert > 1;
  if (name == "sync_every_pass" && (degrees.stages > 1 || layout.training.grad_accum == 1))
    return false;
  if (name == "shard_group") return layout.training.shard_group != layout.replicas();
  const bool is_among_replicas = jobs::is_one_of(
      name, {"strategy", "overlap_comm", "bucket_size", "reduce_dtype", "sync_every_pass"});
  return !is_among_replicas || layout.replicas() > 1;
}

/// Whether a job that says nothing of the key has this value.
bool goes_without_saying(std::string_view name, const std::string& value) {
  if (value == "true") return jobs::is_one_of(name, {"overlap_comm", "sequence_parallel"});
  return jobs::is_one_of(value,
                         {"false", "none", "1", "sdpa", "1f1b", "ring", "supervised", "25MiB"}) ||
         jobs::is_one_of(name, {"reduce_dtype", "fsdp_version"});
}

}  // namespace

std::vector<std::string> lost_settings(const Plan& plan, const std::vector<OutputFile>& files,
                                       std::string_view framework) {
  Scenario planned = plan.result().scenario;
  std::vector<JobFile> given;
  given.reserve(files.size());
  for (const OutputFile& file : files) given.push_back({file.name, file.text, given.empty()});
  const Node read = import_job(given, shell::Sources::Disk::closed,
                               {*planned.cluster.gpus_per_node, *planned.cluster.nodes})
                        .keys;

  const JobLayout layout{planned.training, plan.gpus()};
  Scenario found;
  const std::vector<Key> wanted = keys_of(planned);
  const std::vector<Key> got = keys_of(found);
  std::vector<std::string> sentences;
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    constexpr std::string_view section = "training.";
    const Key& key = wanted[index];
    if (!key.name.starts_with(section) || !key.has_value()) continue;
    const std::string_view name = key.name.substr(section.size());
    if (!is_a_setting(name, layout)) continue;
    const std::string value = key.value_text();
    if (const Node* instead = read.find(key.name)) {
      read_setting(got[index], *instead);
      if (got[index].value_text() == value) continue;
      sentences.push_back(fmt::format("{} cannot run this job with {}: {}, so the files have {}.",
                                      framework, name, value, got[index].value_text()));
    } else if (!key.assumed() && !goes_without_saying(name, value)) {
      sentences.push_back(
          fmt::format("{} has no setting for {}: {} in this job, so the files lack it.", framework,
                      name, value));
    }
  }
  return sentences;
}

}  // namespace stepsim::formats
