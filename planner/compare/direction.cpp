#include "planner/compare/direction.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <string_view>

#include "core/key_changes.hpp"

namespace stepsim::planner {
namespace {

/// The keys that only say how fast a part is. More is faster.
std::map<std::string_view, double> rates_of(const Cluster& cluster) {
  const Network& network = cluster.network;
  return {{"cluster.slow_gpu", cluster.slow_gpu.value_or(1)},
          {"cluster.power_limit", cluster.power_limit.value_or({}).value()},
          {"cluster.ram_speed", cluster.ram_speed.value_or({}).value()},
          {"cluster.nvme_speed", cluster.nvme_speed.value_or({}).value()},
          {"cluster.network.speed", network.speed.value_or({}).value()},
          {"cluster.network.slow_link", network.slow_link.value_or(1)},
          {"cluster.network.latency", -network.latency.value_or({}).value()},
          {"cluster.network.oversubscription", -network.oversubscription.value_or(1)}};
}

bool is_guessed(const estimate::Trial& trial, std::string_view key) {
  return std::ranges::any_of(trial.inputs(), [&](const estimate::Unsure& input) {
    return trial.doubts().inputs[input.first].unless_stated == key;
  });
}

}  // namespace

Range<double> possible_speedups(const estimate::Trial& baseline, const Alternative& alternative,
                                const Scenario& completed) {
  constexpr Range<double> any{0, std::numeric_limits<double>::infinity()};
  const auto before = rates_of(baseline.usual().scenario.cluster);
  const auto after = rates_of(completed.cluster);
  std::vector<std::string> keys = alternative.keys;  // They hold the model, which changes do not.
  for (KeyChange& change : changes_between(baseline.usual().scenario, completed))
    keys.push_back(std::move(change.key));

  bool raises = false;
  bool lowers = false;
  for (const std::string& key : keys) {
    if (!before.contains(key) || is_guessed(baseline, key)) return any;
    raises = raises || after.at(key) > before.at(key);
    lowers = lowers || after.at(key) < before.at(key);
  }
  if (raises == lowers) return any;
  return raises ? Range<double>{1, any.high} : Range<double>{any.low, 1};
}

}  // namespace stepsim::planner
