// A file of measurements, as in validation/measurements/collectives.

#include "formats/measurements.hpp"

#include <algorithm>
#include <utility>
#include <variant>

#include "core/cluster_keys.hpp"
#include "formats/field.hpp"
#include "formats/logs/readers.hpp"

namespace stepsim::formats::logs {
namespace {

/// Moves what all setups state alike to the profile's cluster.
void share_keys(Profile& profile) {
  const Cluster first = profile.setups.front();
  const auto varies = [&](std::string_view key) {
    return std::ranges::any_of(profile.setups, [&](const Cluster& setup) {
      const std::vector<std::string> stated = stated_keys(setup);
      const std::vector<Disagreement> differing = disagreements(first, setup);
      return std::ranges::count(stated, key) == 0 ||
             std::ranges::count(differing, key, &Disagreement::key) > 0;
    });
  };
  profile.cluster = overlaid(profile.cluster, without(first, varies));
  std::vector<Cluster> own;
  own.reserve(profile.setups.size());
  for (const Cluster& setup : profile.setups)
    own.push_back(without(setup, [&](std::string_view key) { return !varies(key); }));
  profile.setups = own.size() > 1 ? std::move(own) : std::vector<Cluster>{};
}

}  // namespace

Profile profile_of_measurements(const Node& file, const std::string& source) {
  constexpr std::size_t most_setups = 32;
  Profile profile;
  Cluster& counts = profile.cluster;
  for (const Measurement& run : measurements_in(file, source)) {
    const auto* const scenario = std::get_if<CollectiveScenario>(&run.scenario);
    if (scenario == nullptr || !run.time || *run.time < Seconds{1e-12}) continue;
    const Cluster hardware = without(scenario->cluster, counts_gpus);
    auto setup = std::ranges::find_if(profile.setups, [&](const Cluster& known) {
      return disagreements(known, hardware).empty();
    });
    if (setup == profile.setups.end()) setup = profile.setups.insert(setup, hardware);
    if (profile.setups.size() > most_setups)
      Field{file}.refuse("its rows are of over 32 clusters", "keep those of one machine");
    *setup = overlaid(*setup, hardware);

    const int gpus = scenario->cluster.gpus_per_node.value_or(1);
    const int nodes = *scenario->cluster.nodes;
    counts.gpus_per_node = std::max(gpus, counts.gpus_per_node.value_or(1));
    if (nodes > *counts.nodes) counts.nodes = nodes;
    profile.readings.push_back({.probe = Probe::collective,
                                .variant = std::string(name_of(*scenario->op)),
                                .nodes = nodes,
                                .gpus = first_gpus(gpus),
                                .bytes = *scenario->bytes,
                                .time = *run.time,
                                .source = source,
                                .setup = static_cast<int>(setup - profile.setups.begin())});
  }
  if (profile.readings.empty()) {
    Field{file}.refuse("this file of measurements has no time of a collective",
                       "a run of a training job is given with --observed");
  }
  share_keys(profile);
  profile.logs.push_back(
      {source, "measurements", "{\"rows\":" + std::to_string(profile.readings.size()) + '}'});
  return profile;
}

}  // namespace stepsim::formats::logs
