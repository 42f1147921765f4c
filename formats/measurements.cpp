#include "formats/measurements.hpp"

#include <algorithm>
#include <filesystem>

#include "formats/field.hpp"
#include "formats/files.hpp"
#include "formats/scenario_document.hpp"

namespace stepsim::formats {
namespace {

/// `changes` on top of `base`, key by key. A model is replaced whole.
Node merged(const Node* base, const Node* changes) {
  if (!base || !changes) return changes ? *changes : base ? *base : Node(Node::Map{});
  if (!base->map() || !changes->map()) return *changes;
  Node::Map members = *base->map();
  for (const auto& [key, value] : *changes->map()) {
    const auto known = std::ranges::find(members, key, &Node::Map::value_type::first);
    if (known == members.end()) {
      members.emplace_back(key, value);
    } else {
      known->second = key == "model" ? value : merged(&known->second, &value);
    }
  }
  return Node(std::move(members)).at(changes->place);
}

std::variant<Scenario, CollectiveScenario> scenario_of(const Node& file, const Node& run) {
  Node scenario = merged(file.find("base"), run.find("set"));
  if (scenario.find("collective")) return ScenarioDocument(scenario).collective();
  if (const std::string* const name = member(scenario, "model").node.text()) {
    const Node model(Node::Map{{"model", member(member(file, "models").node, *name).node}});
    scenario = merged(&scenario, &model);
  }
  return ScenarioDocument(scenario).scenario();
}

void read_figures(const Node& measured, Measurement& run) {
  const auto read = [&]<class T>(std::string_view key, T unit, std::optional<T>& into) {
    if (measured.find(key)) into = member(measured, key).number() * unit;
  };
  read("step_time_s", Seconds{1}, run.time);
  read("time_s", Seconds{1}, run.time);
  read("samples_per_s", 1.0, run.samples_per_second);
  read("tokens_per_s", 1.0, run.tokens_per_second);
  read("allocated_gib", gib, run.allocated);
  read("reserved_gib", gib, run.reserved);
  read("device_gib", gib, run.device);
  if (measured.find("fits")) run.fits = member(measured, "fits").boolean();
}

}  // namespace

std::vector<Measurement> read_measurements(const std::string& path) {
  return measurements_in(read_file(path), std::filesystem::path(path).stem().string());
}

std::vector<Measurement> measurements_in(const Node& file, const std::string& source) {
  std::vector<Measurement> runs;
  for (const Node& row : member(file, "runs").items()) {
    const Node* const group = row.find("group");
    Measurement run{
        .name = source + '/' + member(row, "id").name(),
        .team = file.find("team") ? member(file, "team").name() : source,
        .group = group && !group->is_null() ? source + '/' + member(row, "group").name() : "",
        .absolute = member(file, "grade").name() == "absolute",
        .scenario = scenario_of(file, row)};
    read_figures(member(row, "measured").node, run);
    runs.push_back(std::move(run));
  }
  return runs;
}

}  // namespace stepsim::formats
