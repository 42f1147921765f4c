#include "commands/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "commands/observed.hpp"
#include "commands/pictures.hpp"
#include "formats/comparison.hpp"
#include "formats/prices.hpp"
#include "formats/sweep.hpp"
#include "planner/compare/question.hpp"
#include "report/compare/reason.hpp"
#include "report/comparison.hpp"

namespace stepsim::commands {
namespace {

using formats::Changes;
using formats::ScenarioDocument;
using planner::Tuning;

/// The flags, read once for all scenarios of a list.
struct Asked {
  std::vector<Changes> curves;  ///< Each --with. For a sweep alone, one that changes nothing.
  std::optional<Sweep> sweep;
  std::vector<Changes> options;
  std::optional<double> global_batch;
};

Changes at_point(Changes changes, const Sweep& sweep, const std::string& point) {
  const std::string assignment = fmt::format("{}={}", sweep.key, point);
  for (formats::Change& change : formats::parse_changes(assignment, "--sweep").list)
    changes.list.push_back(std::move(change));
  changes.text += (changes.text.empty() ? "" : " ") + assignment;
  return changes;
}

Asked read_flags(const CompareOptions& options) {
  if (options.alternatives.empty() && options.changes.empty() && !options.sweep) {
    throw InputError("", "there is nothing to compare with",
                     "give each option as in --with cluster.nvlink=pairs, or --sweep gpus=1..8");
  }
  if (options.as_stated && (options.replan || options.methods || options.global_batch)) {
    throw InputError("", "rules out the search that --replan, --methods and --global-batch ask for",
                     "leave one of them out", "--as-stated");
  }
  Asked asked{.curves = options.changes};
  for (const std::string& text : options.alternatives)
    asked.curves.push_back(formats::parse_changes(text, "--with"));
  if (options.sweep) {
    asked.sweep = formats::parse_sweep(*options.sweep, "--sweep");
    if (asked.curves.empty()) asked.curves.emplace_back();
    for (const Changes& curve : asked.curves) {
      for (const std::string& point : asked.sweep->points)
        asked.options.push_back(at_point(curve, *asked.sweep, point));
    }
  } else {
    asked.options = std::exchange(asked.curves, {});
  }
  for (const Changes& each : asked.options)
    ScenarioDocument().apply(each.list);  // Refuses a misspelt key at once.
  if (options.global_batch) {
    const auto typed =
        formats::Node(*options.global_batch).at(formats::Place::named("--global-batch"));
    asked.global_batch = formats::Field{typed, "", {1, 1e7}}.whole_number();
  }
  return asked;
}

bool names_key(const Changes& changes, std::string_view start) {
  return std::ranges::any_of(
      changes.list, [&](const formats::Change& change) { return change.key.starts_with(start); });
}

/// Who adds GPUs to a job that runs on one means to use them.
ScenarioDocument changed(const ScenarioDocument& baseline, const Changes& changes) {
  ScenarioDocument document = baseline.with(changes.list);
  const Scenario scenario = document.scenario();
  const Cluster& cluster = scenario.cluster;
  const bool several = cluster.gpus_per_node.value_or(1) > 1 || cluster.nodes.value_or(1) > 1;
  if (several && scenario.training.strategy == Strategy::single &&
      !names_key(changes, "training.strategy"))
    document.apply({{{"training.strategy", formats::Node()}}});
  return document;
}

Alternative side_of(const ScenarioDocument& document, const Changes& changes,
                    const Knowledge& known) {
  Alternative side{.changes = changes.text,
                   .scenario = runnable_scenario(document, known),
                   .prices = formats::read_prices(document)};
  side.keys.reserve(changes.list.size());
  for (const formats::Change& change : changes.list) side.keys.push_back(change.key);
  return side;
}

Tuning tuning_for(const CompareOptions& options, const Asked& asked,
                  const ScenarioDocument& document, const Observed& observed) {
  if (options.as_stated) return Tuning::stated;
  const bool states_training =
      !document.under("training").empty() || !observed.observations.empty() ||
      std::ranges::any_of(asked.options,
                          [](const Changes& each) { return names_key(each, "training"); });
  if (options.methods || !states_training) return Tuning::best_of_each_method;
  return options.replan || asked.global_batch ? Tuning::best : Tuning::stated_and_checked;
}

Answer compare_one(const ScenarioDocument& document, const Asked& asked, const Request& request,
                   const CompareOptions& options, const Knowledge& known) {
  planner::Question question{.baseline = side_of(document, {}, known),
                             .global_batch = asked.global_batch,
                             .sweep = asked.sweep};
  const Observed observed = read_observed(document, request, known);
  question.observations = observed.observations;
  question.tuning = tuning_for(options, asked, document, observed);
  std::vector<ScenarioDocument> documents;
  for (const Changes& each : asked.options) {
    documents.push_back(changed(document, each));
    question.alternatives.push_back(side_of(documents.back(), each, known));
  }
  for (const Changes& curve : asked.curves) question.curves.push_back(curve.text);
  question.swept_to = [&](std::size_t curve, double value) {
    const Sweep& sweep = *asked.sweep;
    const Changes changes = at_point(asked.curves[curve], sweep, typed_text(sweep.scale, value));
    return side_of(changed(document, changes), changes, known);
  };

  Comparisons all =
      locating_errors(document, [&] { return planner::answer(question, known, request.progress); });
  for (Comparison& comparison : all.each) {
    Result& baseline = comparison.baseline.result;
    add_notes(document, baseline);
    observed.add_notes(baseline.notes);
    for (std::size_t index = 0; index < documents.size(); ++index) {
      Option& option = comparison.options[index];
      add_notes(documents[index], option.result);
      option.reason = report::reason_for(option, baseline);
    }
  }
  return answer_with(
      std::move(all),
      [changes = asked.options](const Comparisons& kept) {
        return formats::comparisons_node(kept, changes);
      },
      report::comparisons_text, PageMaker(request));
}

}  // namespace

Answer compare(const Request& request, const CompareOptions& options) {
  const Asked asked = read_flags(options);
  const Knowledge known = knowledge(request);
  return answer_each(read_input(request), request, [&](const ScenarioDocument& document) {
    return compare_one(document, asked, request, options, known);
  });
}

}  // namespace stepsim::commands
