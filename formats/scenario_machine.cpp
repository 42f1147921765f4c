// The part of ScenarioDocument that takes the cluster from a preset or a profile.

#include <fmt/format.h>

#include <filesystem>

#include "core/cluster_keys.hpp"
#include "core/words.hpp"
#include "formats/catalog.hpp"
#include "formats/field.hpp"
#include "formats/files.hpp"
#include "formats/measured_rates.hpp"
#include "formats/profile.hpp"
#include "formats/scenario_document.hpp"
#include "formats/settings.hpp"

namespace stepsim::formats {
namespace {

namespace fs = std::filesystem;

fs::path path_of(const Node& name) {
  return fs::path(name.place.source ? name.place.source->folder : "") / *name.text();
}

}  // namespace

const Node& ScenarioDocument::preset_cluster(const Field& name) {
  const Catalog::Row* row = machine_catalog().find(name.name());
  if (!row && gpu_catalog().find(name.name())) {
    name.refuse(quote(name.name()) + " is a GPU, not a machine",
                "give it with --gpu, or as cluster.gpu");
  }
  if (!row) machine_catalog().refuse(name);
  return *row->value.find("cluster");
}

void ScenarioDocument::use_machine(const Node& name) {
  if (names_profile(name)) return use_profile(name);
  Values kept;
  for (const auto& [key, value] : values_) {
    if (counts_gpus(key)) kept.emplace(key, value);
  }
  const Node& preset = preset_cluster({name});
  if (!preset.find("network")) {
    for (const auto& [key, value] : under("cluster.network"))
      kept.emplace("cluster.network." + key, value);
  }
  Values machine;
  collect("cluster", name, machine);
  erase("cluster");
  merge(machine);
  merge(kept);

  const auto used = kept.find("cluster.gpus_per_node");
  const Node* const present = preset.find("gpus_per_node");
  if (used != kept.end() && used->second.number() && present &&
      *used->second.number() > *present->number()) {
    notes_.push_back(fmt::format("The job uses {} GPUs a node, and a real {} has only {}.",
                                 used->second.description(), *name.text(), present->description()));
  }
}

/// Keeps only what the preset does not speak of: the counts, and the network between nodes.
void ScenarioDocument::leave_machine(const Node& preset) {
  const bool has_network = preset.find("network") != nullptr;
  std::erase_if(values_, [&](const auto& value) {
    const std::string& key = value.first;
    if (key.starts_with("cluster.network.")) return has_network;
    return key.starts_with("cluster.") && !counts_gpus(key);
  });
}

bool ScenarioDocument::changes_gpu(const Node& gpu) const {
  const auto old = values_.find("cluster.gpu");
  if (old == values_.end()) return false;
  const auto gpus_of = [](const Node& value) {
    Cluster cluster;
    read_setting({"cluster.gpu", &cluster.gpu}, value);
    return *cluster.gpu;
  };
  try {
    return gpus_of(old->second) != gpus_of(gpu);
  } catch (const InputError&) {
    return true;  // If it is the new one that is at fault, reading the cluster will say so.
  }
}

bool ScenarioDocument::names_profile(const Node& name) {
  if (!name.text()) return is_profile(name);
  const std::string text = lower_case(*name.text());
  if (text.find('/') != std::string::npos || text.ends_with(".json")) return true;
  std::error_code ignored;
  return !machine_catalog().find(text) && fs::is_regular_file(path_of(name), ignored);
}

void ScenarioDocument::use_profile(const Node& name) {
  const Node file = name.map() ? name : read_file(path_of(name).string());
  check_profile(file);
  Values machine;
  collect("cluster", *file.find("cluster"), machine);

  const auto gpu = machine.find("cluster.gpu");
  if (gpu != machine.end() && changes_gpu(gpu->second)) {  // The scenario was of another machine.
    std::erase_if(values_, [](const auto& value) {
      return value.first.starts_with("cluster.") && !counts_gpus(value.first) &&
             !value.first.starts_with("cluster.network.");
    });
  }
  if (machine.contains("cluster.network.kind")) erase("cluster.network.gpudirect");

  if (const Node* used = find("cluster.gpus_per_node")) {
    const auto present = machine.find("cluster.gpus_per_node");
    if (present != machine.end() && used->number() && present->second.number() &&
        *used->number() > *present->second.number()) {
      notes_.push_back(fmt::format("The job uses {} GPUs a node, and the profile knows of {}.",
                                   used->description(), present->second.description()));
    }
    // A job that counts its GPUs and not its nodes runs on one.
    std::erase_if(machine, [](const auto& value) { return counts_gpus(value.first); });
  }
  if (find("cluster.nodes")) machine.erase("cluster.nodes");
  erase("cluster.measured");
  merge(machine);

  // What the profile leaves open, the scenario tells: it describes the machine that was measured.
  const Node* const measured = file.find("measured");
  MeasuredRates rates = measured ? read_measured(*measured)
                                 : MeasuredRates{{{.on = read_cluster(*file.find("cluster"))}}};
  const Cluster known = without(stated_cluster(), counts_gpus);
  for (MeasuredSetup& setup : rates.setups) setup.on = overlaid(known, setup.on);
  values_.insert_or_assign("cluster.measured", measured_node(rates).at(name.place));
}

void ScenarioDocument::leave_measured_gpu() {
  const auto measured = values_.find("cluster.measured");
  if (measured == values_.end()) return;
  MeasuredRates rates = read_measured(measured->second);
  if (rates.slow) erase("cluster.slow_gpu");
  for (MeasuredSetup& setup : rates.setups) {
    if (!setup.on.gpu.stated()) setup.on.gpu = stated_cluster().gpu;
  }
  measured->second = measured_node(rates).at(measured->second.place);
}

}  // namespace stepsim::formats
