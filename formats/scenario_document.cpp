#include "formats/scenario_document.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/job_files.hpp"
#include "core/words.hpp"
#include "formats/field.hpp"
#include "formats/gpu.hpp"
#include "formats/jobs/settle.hpp"
#include "formats/key_names.hpp"
#include "formats/measured_rates.hpp"
#include "formats/model.hpp"
#include "formats/profile.hpp"
#include "formats/quantity.hpp"
#include "formats/settings.hpp"

namespace stepsim::formats {
namespace {

constexpr std::string_view model_prefix = "model.";

/// Sections that do not describe the job, and whose keys are checked when they are read.
bool has_own_reader(std::string_view section) {
  return section == "observed" || section == "plan" || section == "prices";
}

/// A config's own keys keep their spelling.
std::string declared_name(std::string_view typed) {
  std::string key = plain_key(typed);
  if (!key.starts_with(model_prefix)) return key;
  return std::string(model_prefix).append(trimmed(typed).substr(model_prefix.size()));
}

}  // namespace

ScenarioDocument::ScenarioDocument(const Node& root) {
  if (!root.map() && !root.is_null()) {
    Field{root}.refuse(
        "a scenario is a set of keys, not " + root.description(),
        "it starts with lines such as \"model: gpt2\" and \"cluster: {gpu: rtx-4090}\"");
  }
  if (root.find("model_type") && !root.find("model") && !root.find("cluster")) {
    Field{root}.refuse("this is a model's config.json, not a scenario",
                       "give it with --model, or under the key \"model\"");
  }
  if (is_profile(root) && root.find("readings")) {
    Field{root}.refuse("this is a machine's profile, not a scenario", "give it with --machine");
  }
  Values values;
  collect("", root, values);
  const auto profile = values.extract("cluster");
  merge(values);
  if (profile && !profile.mapped().is_null()) use_profile(profile.mapped());
}

/// Spells `value` out as dotted keys.
void ScenarioDocument::collect(const std::string& key, const Node& value, Values& into) {
  const Field field{value, key};
  if (has_own_reader(key) && value.map()) {  // So that --set changes one key and keeps the rest.
    for (const auto& [name, member] : *value.map()) {
      if (member.is_null() && parse_number(name)) {
        field.refuse("a comma inside braces ends the value",
                     "put the number in quotes, or leave the comma out");
      }
      collect(dotted(key, plain_key(name)), member, into);
    }
    return;
  }
  if (is_key(key) || key.starts_with(model_prefix) || key.starts_with("cluster.gpu.") ||
      key == "cluster.measured" || has_own_reader(key.substr(0, key.find('.')))) {
    if (!into.emplace(key, value).second) field.refuse("is given twice", "keep one");
    return;
  }
  if (!is_section(key)) {
    throw InputError(key.substr(0, 200), "is not a known key",
                     advice_on_unknown_key(key.substr(0, 200)), value.place.text());
  }

  sections_.emplace(key, value.place);
  if (value.is_null() || (key == "cluster" && names_profile(value))) {
    into.emplace(key, value);
  } else if (value.map()) {
    for (const auto& [name, member] : *value.map()) {
      collect(declared_name(dotted(key, name)), member, into);
    }
  } else if (value.text() && value.text()->find_first_of(":=") != std::string::npos) {
    field.refuse("holds keys, not " + value.description(),
                 "write \"key: value\", with a space after the colon");
  } else if (key == "cluster" && value.text()) {
    Values preset;
    collect(key, preset_cluster(field), preset);
    for (const auto& [name, member] : preset) into.emplace(name, member.at(value.place));
  } else if (key == "training.peft") {
    collect(key + ".method", value, into);
  } else if (key == "training.offload" && value.text() && squashed(*value.text()) == "none") {
    for (const char* what : {".optimizer", ".params", ".activations"})
      collect(key + what, value, into);
  } else {
    field.refuse("holds keys, not " + value.description(), keys_under(key));
  }
}

void ScenarioDocument::merge(const Values& values) {
  for (const auto& [key, value] : values) {
    // In a model's config a null is a value.
    if (value.is_null() && !key.starts_with(model_prefix)) {
      erase(key);
    } else {
      values_.insert_or_assign(key, value);
    }
  }
}

/// With all that is under it. '/' is the character after '.'.
void ScenarioDocument::erase(const std::string& key) {
  values_.erase(key);
  values_.erase(values_.lower_bound(key + '.'), values_.lower_bound(key + '/'));
}

Node::Map ScenarioDocument::under(const std::string& key) const {
  Node::Map members;
  const auto end = values_.lower_bound(key + '/');
  for (auto next = values_.lower_bound(key + '.'); next != end; ++next) {
    members.emplace_back(next->first.substr(key.size() + 1), next->second);
  }
  return members;
}

const Node* ScenarioDocument::find(std::string_view key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? nullptr : &found->second;
}

void ScenarioDocument::apply(std::span<const Change> changes) {
  std::vector<Values> steps(changes.size());
  for (std::size_t i = 0; i < changes.size(); ++i) {
    collect(declared_name(changes[i].key), changes[i].value, steps[i]);
    const Node& value = changes[i].value;
    if (declared_name(changes[i].key) != "cluster" || !(value.text() || is_profile(value)))
      continue;
    if (steps[i].erase("cluster") > 0) {
      use_profile(value);
    } else {
      leave_machine(preset_cluster({value, "cluster"}));
    }
  }
  for (const Values& step : steps) {
    if (step.contains("model")) erase("model");
    if (step.contains("observed")) erase("observed");
    if (step.contains("cluster.network.kind")) erase("cluster.network.gpudirect");
    if (const auto gpu = step.find("cluster.gpu"); gpu != step.end() && changes_gpu(gpu->second)) {
      leave_measured_gpu();
      for (const std::string name : {"gpu", "nvlink", "p2p", "gpu_memory", "power_limit"})
        erase("cluster." + name);
    }
  }
  for (const Values& step : steps) merge(step);
}

ScenarioDocument ScenarioDocument::with(std::span<const Change> changes) const {
  ScenarioDocument changed = *this;
  changed.apply(changes);
  settle_job(changed, changes);
  return changed;
}

std::vector<ObservedRun> ScenarioDocument::observed() const {
  std::vector<ObservedRun> runs;
  if (const auto found = values_.find("observed"); found != values_.end()) {
    for (const Node& run : Field{found->second, "observed"}.items())
      runs.push_back(read_observed(run));
  }
  if (const Node::Map members = under("observed"); !members.empty())
    runs.push_back(read_observed(Node(members).at(members.front().second.place)));
  return runs;
}

void ScenarioDocument::require(const std::string& key, const std::string& fix) const {
  if (!values_.contains(key)) throw located(InputError(key, "is missing", fix));
}

void ScenarioDocument::fill_stated(const std::vector<Key>& keys, Cluster& cluster) const {
  for (const Key& key : keys) {
    if (const auto found = values_.find(key.name); found != values_.end())
      read_setting(key, found->second);
  }
  if (const Node* measured = find("cluster.measured"))
    cluster.measured = std::make_shared<const MeasuredRates>(read_measured(*measured));
  if (!cluster.gpu.has_value()) return;
  std::vector<Gpu> gpus = *cluster.gpu;
  for (Gpu& gpu : gpus) gpu = edited(gpu, under("cluster.gpu"));
  cluster.gpu = std::move(gpus);
}

void ScenarioDocument::fill(const std::vector<Key>& keys, Cluster& cluster) const {
  fill_stated(keys, cluster);
  require("cluster.gpu", "name one, as in --gpu rtx-4090; `stepsim list gpus` shows them all");
}

Cluster ScenarioDocument::stated_cluster() const {
  Cluster cluster;
  fill_stated(keys_of(cluster), cluster);
  return cluster;
}

Scenario ScenarioDocument::scenario() const {
  Scenario scenario;
  std::string fix =
      "give a name from `stepsim list models` or the path to a config.json, as in --model gpt2";
  if (job_files) {  // They may tell why the model's line was not reached.
    for (const std::string& note : job_files->notes) fix.append("\n  ").append(note);
  }
  require("model", fix);
  scenario.model = std::make_shared<const ModelConfig>(
      read_model(find_model(values_.at("model")), under("model")));
  fill(keys_of(scenario), scenario.cluster);

  return scenario;
}

CollectiveScenario ScenarioDocument::collective() const {
  CollectiveScenario scenario;
  fill(keys_of(scenario), scenario.cluster);
  require("collective.op", "name one, as in --op all_reduce");
  require("collective.bytes", "give a size, as in --bytes 1GiB");
  return scenario;
}

Cluster ScenarioDocument::cluster() const {
  Cluster cluster;
  fill(keys_of(cluster), cluster);
  return cluster;
}

std::vector<std::string> ScenarioDocument::notes() const {
  std::vector<std::string> notes = notes_;
  const Field gpus{values_.at("cluster.gpu"), "cluster.gpu"};
  for (const Node& gpu : gpus.items()) {
    std::string note = note_on_gpu_name(gpus.with(gpu));
    if (!note.empty() && std::ranges::count(notes, note) == 0) notes.push_back(std::move(note));
  }

  // A config may hold any key, so a misspelt one cannot be refused.
  const Node::Map edits = under("model");
  if (edits.empty() || !values_.contains("model")) return notes;
  const ModelConfig original = read_model(find_model(values_.at("model")));
  std::vector<std::string_view> known;
  for (const auto& entry : original.values) known.push_back(entry.first);
  for (const auto& [key, value] : edits) {
    if (value.map() || original.values.contains(key)) continue;
    const std::string guess = suggestion(key, known, "");
    notes.push_back(
        fmt::format("The model's config had no {}, so it was added and may have no effect{}",
                    quote(key), guess.empty() ? "." : "; " + guess));
  }
  return notes;
}

InputError ScenarioDocument::located(const InputError& error) const {
  std::string_view key = error.key();
  if (key.starts_with(model_prefix) && !values_.contains(key) && values_.contains("model")) {
    const ModelFile file = find_model(values_.at("model"));
    const Node* node = &file.config;
    for (const std::string& part : split(key.substr(model_prefix.size()), ".")) {
      if (const Node* member = node->find(part)) node = member;
    }
    if (!file.is_built_in) return error.at(node->place.text());
  }
  for (;; key = key.substr(0, key.find('.') == std::string_view::npos ? 0 : key.rfind('.'))) {
    if (const auto found = values_.find(key); found != values_.end())
      return error.at(found->second.place.text());
    if (const auto found = sections_.find(key); found != sections_.end()) {
      return error.at(found->second.text());
    }
    if (key.empty()) return error;
  }
}

}  // namespace stepsim::formats
