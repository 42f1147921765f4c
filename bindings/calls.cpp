#include "bindings/calls.hpp"

#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "commands/calibrate.hpp"
#include "commands/collective.hpp"
#include "commands/compare.hpp"
#include "commands/doctor.hpp"
#include "commands/explain.hpp"
#include "commands/import.hpp"
#include "commands/list.hpp"
#include "commands/load.hpp"
#include "commands/plan.hpp"
#include "commands/simulate.hpp"
#include "commands/topology.hpp"
#include "formats/field.hpp"

namespace stepsim::bindings {
namespace {

using commands::Answer;
using commands::Request;
using formats::Node;

std::vector<formats::Change> changes_in(std::span<const Node> pairs) {
  std::vector<formats::Change> changes;
  changes.reserve(pairs.size());
  for (const Node& pair : pairs)
    changes.push_back({*pair.list()->front().text(), pair.list()->back()});
  return changes;
}

/// A member that is null or absent is not given.
struct Members {
  const Node& map;

  [[nodiscard]] const Node* find(std::string_view name) const {
    const Node* const found = map.find(name);
    return found && !found->is_null() ? found : nullptr;
  }
  [[nodiscard]] bool flag(std::string_view name) const {
    return find(name) && formats::Field{*find(name), name}.boolean();
  }
  [[nodiscard]] std::optional<std::string> text(std::string_view name) const {
    if (!find(name)) return std::nullopt;
    return text_in(*find(name), name);
  }
  /// One value stands for a list of one.
  [[nodiscard]] std::span<const Node> items(std::string_view name) const {
    const Node* const found = find(name);
    if (!found) return {};
    return found->list() ? std::span<const Node>(*found->list()) : std::span(found, 1);
  }
  [[nodiscard]] std::vector<std::string> texts(std::string_view name) const {
    std::vector<std::string> all;
    all.reserve(items(name).size());
    for (const Node& item : items(name)) all.push_back(text_in(item, name));
    return all;
  }
  static std::string text_in(const Node& node, std::string_view name) {
    return node.text() ? *node.text() : formats::Field{node, name}.name();
  }
};

Request request_in(const Members& call, const Progress& progress) {
  Request request;
  request.constants = call.text("constants");
  request.progress = progress;
  request.files = call.texts("files");
  for (const auto& [path, text] : changes_in(call.items("held_files")))
    request.held_files.push_back({path, *text.text(), true});
  if (const Node* scenario = call.find("scenario")) request.input = commands::Input{*scenario};
  request.machine = call.text("machine");
  request.changes = changes_in(call.items("changes"));
  request.observed = call.texts("observed");
  request.datasets = call.texts("dataset");
  request.fetch = call.flag("fetch");
  return request;
}

commands::CompareOptions compare_options_in(const Members& call) {
  commands::CompareOptions options{.sweep = call.text("sweep"),
                                   .replan = call.flag("replan"),
                                   .methods = call.flag("methods"),
                                   .as_stated = call.flag("as_stated"),
                                   .global_batch = call.text("global_batch")};
  for (const Node& option : call.items("options")) {
    const Members given{option};
    options.changes.push_back(
        option.text() ? formats::parse_changes(*option.text(), "options")
                      : formats::Changes{changes_in(given.items("changes")), *given.text("text")});
  }
  return options;
}

commands::PlanOptions plan_options_in(const Members& call) {
  return {.keep = call.texts("keep"),
          .exhaustive = call.flag("exhaustive"),
          .emit = call.text("emit"),
          .script = call.text("script"),
          .force = call.flag("force")};
}

commands::CalibrateOptions calibrate_options_in(const Members& call, const Request& request) {
  return {.profile = {.logs = call.texts("logs"),
                      .changes = request.changes,
                      .output = call.text("output")},
          .quick = call.flag("quick"),
          .build_probes = call.flag("build_probes"),
          .host_only = call.flag("host_only"),
          .probes = call.text("probes"),
          .program = call.text("program"),
          .disk = call.text("disk"),
          .rendezvous = call.text("rendezvous"),
          .wait = call.text("wait")};
}

commands::DoctorOptions doctor_options_in(const Members& call) {
  return {.root = call.text("root"), .save = call.text("save"), .wait = call.text("wait")};
}

/// Reads the files, to refuse a list before all of it is worked on.
Request of_one_scenario(Request request) {
  request.input = commands::read_input(request);
  if (request.input->scenario.list()) {
    throw InputError("", "this file holds a list of scenarios",
                     "give it to stepsim.sweep(), or loop over stepsim.load() of it",
                     request.files.front());
  }
  return request;
}

}  // namespace

Answer answer_call(const Node& node, const Progress& progress) {
  const Members call{node};
  const std::string command = call.text("command").value_or("");
  const Request request = request_in(call, progress);
  if (command == "list") return commands::list({.topic = call.text("topic").value_or("")});
  if (command == "load") {
    return {[loaded = commands::load(request.files.at(0))] { return loaded; }};
  }
  if (command == "calibrate")
    return commands::calibrate(request, calibrate_options_in(call, request));
  if (command == "explain") return commands::explain(request);
  if (command == "import") return commands::import_job(request);

  const Request one = of_one_scenario(request);
  if (command == "simulate") return commands::simulate(one, {.trace = call.text("trace")});
  if (command == "compare") return commands::compare(one, compare_options_in(call));
  if (command == "plan") return commands::plan(one, plan_options_in(call));
  if (command == "doctor") return commands::doctor(one, doctor_options_in(call));
  if (command == "collective") return commands::collective(one);
  if (command == "topology") return commands::draw_topology(one);
  throw std::logic_error("there is no command " + command);
}

std::vector<commands::SweepRow> sweep_calls(const Node::List& calls, const Node& grid,
                                            const Progress& progress) {
  std::vector<Request> requests;
  requests.reserve(calls.size());
  for (const Node& call : calls) requests.push_back(request_in({call}, progress));
  std::vector<commands::Axis> axes;
  for (const Node& axis : *grid.list()) {
    commands::Axis& points = axes.emplace_back();
    points.reserve(axis.list()->size());
    for (const Node& point : *axis.list()) points.push_back(changes_in(*point.list()));
  }
  return commands::sweep(requests, axes, progress);
}

}  // namespace stepsim::bindings
