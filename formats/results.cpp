#include "formats/results.hpp"

#include <cmath>

#include "core/keys.hpp"
#include "core/names.hpp"
#include "core/whole_job_range.hpp"
#include "formats/measured_rates.hpp"
#include "formats/model.hpp"
#include "formats/settings.hpp"
#include "formats/values.hpp"

namespace stepsim::formats {
namespace {

template <class T>
Node by_cause(const ByCause<T>& amounts) {
  Node::Map members;
  for (std::size_t cause = 0; cause < cause_count; ++cause) {
    members.emplace_back(names<Cause>[cause], number(amounts.values[cause]));
  }
  return members;
}

Node::Map dotted_values(const std::vector<Key>& keys) {
  Node::Map values;
  for (const Key& key : keys) {
    if (key.has_value()) values.emplace_back(key.name, setting_node(key));
  }
  return values;
}

/// Takes a copy, since keys point into what they may change.
Node assumptions(auto scenario, std::span<const AssumedSize> model = {}) {
  Node::List list;
  for (const auto& [key, value] : model)
    list.emplace_back(Node::Map{{"key", "model." + key}, {"value", value}});
  for (const Key& key : keys_of(scenario)) {
    if (key.assumed())
      list.emplace_back(Node::Map{{"key", key.name}, {"value", setting_node(key)}});
  }
  return list;
}

Node memory_node(const MemoryUse& memory) {
  return Node::Map{
      {"allocated_bytes", number(memory.allocated)},
      {"reserved_bytes", number(memory.reserved)},
      {"device_bytes", number(memory.device)},
      {"needed_bytes", number(memory.needed)},
      {"range_bytes", range_node(memory.range)},
      {"headroom_bytes", std::round(memory.capacity.value()) - std::round(memory.device.value())},
      {"host_bytes", number(memory.host)},
      {"capacity_bytes", number(memory.capacity)},
      {"weights_bytes", number(memory.weights)},
      {"optimizer_bytes", number(memory.optimizer)},
      {"gradients_bytes", number(memory.gradients)},
      {"activations_bytes", number(memory.activations)},
      {"buffers_bytes", number(memory.buffers)},
      {"cache_bytes", number(memory.cache())},
      {"context_bytes", number(memory.context())},
      {"borderline", memory.borderline()},
  };
}

Node whole_job_node(const Result& result) {
  const WholeJob& job = *result.whole_job;
  Node::Map phases;
  for (std::size_t phase = 0; phase < job_phase_count; ++phase)
    phases.emplace_back(names<JobPhase>[phase], number(job.phases[phase]));
  return Node::Map{
      {"total_s", number(job.total())},
      {"total_range_s", range_node(whole_job_range(result))},
      {"phases_s", std::move(phases)},
      {"steps", job.steps},
      {"steps_per_epoch", job.steps_per_epoch ? Node(*job.steps_per_epoch) : Node()},
      {"evaluations", job.evaluations},
      {"saves", job.saves},
      {"checkpoint_bytes", number(job.checkpoint)},
  };
}

Node doubt_node(const std::optional<Doubt>& doubt) {
  if (!doubt) return {};
  return Node::Map{{"input", doubt->input}, {"measure", doubt->measure}};
}

Node size_node(const ModelSize& model) {
  return Node::Map{
      {"parameters", std::round(model.parameters)},
      {"trainable_parameters", std::round(model.trainable_parameters)},
      {"forward_flops_per_sample", std::round(model.forward_per_sample.value())},
  };
}

Node run_node(const CheckedRun& run) {
  const Observation& observation = run.observation;
  const auto figure = [&](double value) {
    return is_memory(observation.figure) ? number(Bytes{value}) : number(value);
  };
  return Node::Map{
      {"with", observation.changes},
      {"figure", name_of(observation.figure)},
      {"observed", figure(observation.value)},
      {"before", figure(run.before)},
      {"after", figure(run.after)},
      {"accounted_for", run.accounted_for},
      {"surprise", run.surprise},
      {"checks", text_list(run.checks)},
  };
}

Node anchoring_node(const Anchoring& anchoring) {
  const Result& before = anchoring.before;
  Node::List runs;
  for (const CheckedRun& run : anchoring.runs) runs.push_back(run_node(run));
  Node::List moved;
  for (const MovedInput& input : anchoring.moved) {
    moved.emplace_back(
        Node::Map{{"input", input.input}, {"cost", input.cost}, {"deviation", input.deviation}});
  }
  return Node::Map{
      {"before", Node::Map{{"step_time_s", number(before.step_time)},
                           {"step_time_range_s", range_node(before.step_time_range)},
                           {"memory", memory_node(before.memory)}}},
      {"runs", std::move(runs)},
      {"moved", std::move(moved)},
  };
}

}  // namespace

Node scenario_node(Scenario scenario) {
  Node::Map values = dotted_values(keys_of(scenario));
  add_measured(values, scenario.cluster);
  values.emplace(values.begin(), "model", model_node(*scenario.model));
  return nested(values);
}

Node unmodelled_node(const std::vector<Unmodelled>& settings) {
  Node::List list;
  for (const auto& [setting, place, effect] : settings)
    list.emplace_back(Node::Map{{"setting", setting}, {"place", place}, {"effect", effect}});
  return list;
}

Node result_node(const Result& result) {
  Node::Map members{
      {"format", answer_format},
      {"step_time_s", number(result.step_time)},
      {"step_time_range_s", range_node(result.step_time_range)},
      {"doubt", doubt_node(result.doubt)},
      {"global_batch", result.global_batch},
      {"samples_per_s", result.samples_per_second},
  };
  if (result.tokens_per_second) members.emplace_back("tokens_per_s", *result.tokens_per_second);
  if (result.epoch_time) members.emplace_back("epoch_time_s", number(*result.epoch_time));
  if (result.run_time) members.emplace_back("run_time_s", number(*result.run_time));
  if (result.whole_job) members.emplace_back("whole_job", whole_job_node(result));
  if (result.preprocess_rate)
    members.emplace_back("preprocess_samples_per_s", *result.preprocess_rate);
  members.insert(members.end(),
                 {
                     {"fits", result.fits()},
                     {"fits_gpu", result.fits_gpu},
                     {"fits_host", result.fits_host},
                     {"memory", memory_node(result.memory)},
                     {"model", size_node(result.model)},
                     {"bottleneck", name_of(result.bottleneck)},
                     {"breakdown_s", by_cause(result.breakdown)},
                     {"traffic_bytes", by_cause(result.traffic)},
                     {"gpu_busy_s", number(result.gpu_busy)},
                     {"mfu", result.mfu},
                     {"notes", text_list(result.notes)},
                     {"assumptions", assumptions(result.scenario, result.model.assumed)},
                     {"unmodelled", unmodelled_node(result.unmodelled)},
                 });
  return members;
}

Node estimate_node(const Estimate& estimate) {
  Node result = result_node(estimate.result);
  if (!estimate.anchoring) return result;
  Node::Map members = *result.map();
  members.emplace_back("anchoring", anchoring_node(*estimate.anchoring));
  return members;
}

Node collective_node(const CollectiveResult& result) {
  return Node::Map{
      {"format", answer_format},
      {"time_s", number(result.time)},
      {"algbw_gbps", result.algorithm_bandwidth / gigabyte_per_second},
      {"busbw_gbps", result.bus_bandwidth / gigabyte_per_second},
      {"algorithm", result.algorithm},
      {"limited_by", result.limited_by},
      {"notes", text_list(result.notes)},
      {"assumptions", assumptions(result.scenario)},
  };
}

Node topology_node(Cluster cluster, const std::string& drawing,
                   const std::vector<std::string>& notes) {
  return Node::Map{
      {"format", answer_format},
      {"cluster", *nested(dotted_values(keys_of(cluster))).find("cluster")},
      {"drawing", drawing},
      {"notes", text_list(notes)},
      {"assumptions", assumptions(cluster)},
  };
}

}  // namespace stepsim::formats
