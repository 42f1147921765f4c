#include "commands/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include <tuple>
#include "commands/observed.hpp"
#include "commands/pictures.hpp"
#include "core/degrees.hpp"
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
  bool spans_degrees = false;  ///< The sweep is a range, of which only some counts can run.
  bool replans = false;
};

Changes at_point(Changes changes, const Sweep& sweep, const std::string& point) {
  const std::string assignment = fmt::format("{}={}", sweep.key, point);
  for (formats::Change& change : formats::parse_changes(assignment, "--sweep").list)
    changes.list.push_back(std::move(change));
  changes.text += (changes.text.empty() ? "" : " ") + assignment;
  return changes;
}

std::vector<Changes> along(const Sweep& sweep, const std::vector<Changes>& curves) {
  std::vector<Changes> options;
  for (const Changes& curve : curves) {
    for (const std::string& point : sweep.points) options.push_back(at_point(curve, sweep, point));
  }
  return options;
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
  Asked asked{.curves = options.changes,
              .replans = options.replan || options.global_batch.has_value()};
  for (const std::string& text : options.alternatives)
    asked.curves.push_back(formats::parse_changes(text, "--with"));
  if (options.sweep) {
    asked.sweep = formats::parse_sweep(*options.sweep, "--sweep");
    if (asked.curves.empty()) asked.curves.emplace_back();
    asked.options = along(*asked.sweep, asked.curves);
    asked.spans_degrees =
        is_degree(asked.sweep->key) && options.sweep->find("..") != std::string::npos;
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

/// Who adds GPUs to a job that runs on one means to use them. Who replans means the stages to be
/// cut anew.
ScenarioDocument changed(const ScenarioDocument& baseline, const Changes& changes, bool replans) {
  ScenarioDocument document = baseline.with(changes.list);
  if (replans && names_key(changes, "training.pipeline_parallel")) {
    for (const char* key :
         {"training.virtual_stages", "training.first_stage_layers", "training.last_stage_layers"}) {
      if (!names_key(changes, key)) document.apply({{{key, formats::Node()}}});
    }
  }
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

/// A range of a degree goes through the counts in it that divide the job.
Asked with_runnable_points(Asked asked, const ScenarioDocument& document, const Knowledge& known) {
  constexpr int most_degree = 1024;
  if (!asked.spans_degrees) return asked;
  Sweep runnable{asked.sweep->key, Scale::count};
  const int last = static_cast<int>(std::min<double>(asked.sweep->values.back(), most_degree));
  for (int count = static_cast<int>(asked.sweep->values.front()); count <= last; ++count) {
    const std::string point = std::to_string(count);
    try {
      for (const Changes& curve : asked.curves)
        std::ignore = runnable_scenario(
            changed(document, at_point(curve, runnable, point), asked.replans), known);
    } catch (const InputError&) {
      continue;
    }
    runnable.points.push_back(point);
    runnable.values.push_back(count);
  }
  if (runnable.points.empty()) return asked;  // Its first point says what is wrong.
  asked.options = along(runnable, asked.curves);
  asked.sweep = std::move(runnable);
  return asked;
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
    documents.push_back(changed(document, each, asked.replans));
    question.alternatives.push_back(side_of(documents.back(), each, known));
  }
  for (const Changes& curve : asked.curves) question.curves.push_back(curve.text);
  question.swept_to = [&](std::size_t curve, double value) {
    const Sweep& sweep = *asked.sweep;
    const Changes changes = at_point(asked.curves[curve], sweep, typed_text(sweep.scale, value));
    return side_of(changed(document, changes, asked.replans), changes, known);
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
    return compare_one(document, with_runnable_points(asked, document, known), request, options,
                       known);
  });
}

}  // namespace stepsim::commands
