#include "report/diagnosis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <span>

#include "core/words.hpp"
#include "report/conclusion.hpp"
#include "report/findings.hpp"
#include "report/phrases.hpp"

namespace stepsim::report {
namespace {

std::string time_shares(const Result& result) {
  std::vector<Cause> causes;
  for (std::size_t index = 0; index < cause_count; ++index) {
    if (result.breakdown.values[index] >= 0.03 * result.step_time)
      causes.push_back(static_cast<Cause>(index));
  }
  std::ranges::stable_sort(causes, std::greater{},
                           [&](Cause cause) { return result.breakdown[cause].value(); });
  std::vector<std::string> parts;
  parts.reserve(causes.size());
  for (const Cause cause : causes)
    parts.push_back(fmt::format("{} {}", percent_text(result.breakdown[cause] / result.step_time),
                                activity_text(cause)));
  return joined(parts, ", ");
}

void add_figures(Page& page, const Diagnosis& diagnosis) {
  const Result& result = explained_job(diagnosis);
  const Scenario& scenario = result.scenario;
  const std::string& name = scenario.model->name;
  std::vector<Page::Row> rows{
      {"Job", fmt::format("{} on {}, {}, {}{}",
                          name.empty() ? count_text(result.model.parameters) + " parameters" : name,
                          cluster_text(scenario.cluster), name_of(*scenario.training.strategy),
                          name_of(*scenario.training.precision),
                          diagnosis.run && !diagnosis.run->observation.changes.empty()
                              ? " (the run with " + diagnosis.run->observation.changes + ')'
                              : "")}};
  const std::string batch = counted(result.global_batch, "sample");
  if (const std::optional<TimedRun>& run = diagnosis.run) {
    rows.push_back(
        {"Observed", fmt::format("{} a step of {}: {} samples/s", text_of(run->step_time), batch,
                                 number_text(run->samples_per_second))});
  }
  if (diagnosis.run && diagnosis.run->accounted_for) {
    rows.push_back(
        {"Predicted", text_of(diagnosis.run->predicted_step_time) + " before any run was known"});
  } else {
    rows.push_back({"Expected", fmt::format("{}{} a step of {}", text_of(result.step_time),
                                            range_text(result.step_time_range), batch)});
  }
  rows.push_back({"Spent on", time_shares(result) + (diagnosis.run && !diagnosis.run->accounted_for
                                                         ? " (of the expected step)"
                                                         : "")});
  rows.push_back({"GPU memory", fmt::format("needs {} of {}{}", text_of(result.memory.needed),
                                            text_of(result.memory.capacity),
                                            result.memory.borderline() ? ": borderline" : "")});
  page.gap();
  page.table(rows);
}

void add_contrasts(Page& page, const Diagnosis& diagnosis) {
  if (diagnosis.contrasts.empty()) return;
  const auto row = [](const TimedRun& run, std::string_view mark) {
    const std::string& changes = run.observation.changes;
    return Page::Row{text_of(run.step_time), count_text(run.expected.global_batch),
                     number_text(run.samples_per_second), text_of(run.predicted_step_time),
                     fmt::format("{}{}", mark, changes)};
  };
  const TimedRun& run = *diagnosis.run;
  std::vector<Page::Row> rows{
      {"step", "samples", "samples/s", "predicted step", "run"},
      row(run, run.observation.changes.empty() ? "this one" : "this one: ")};
  for (const Contrast& contrast : diagnosis.contrasts)
    rows.push_back(
        row(contrast.other, contrast.other.observation.changes.empty() ? "without changes" : ""));
  page.heading("The runs compared");
  page.table(rows);
  for (const Contrast& contrast : diagnosis.contrasts)
    page.paragraph(contrast_text(run, contrast), 2);
}

/// A run may be accounted for, and still be slower than nine in ten.
std::optional<std::string> slow_end_note(const Diagnosis& diagnosis) {
  const std::optional<Anchoring>& anchoring = diagnosis.estimate->anchoring;
  const std::optional<TimedRun>& run = diagnosis.run;
  if (!run || !run->accounted_for || !run->observation.changes.empty() ||
      run->step_time <= anchoring->before.step_time_range.high)
    return std::nullopt;
  std::string note =
      fmt::format("The step is at the slow end of what such machines give, {} the prediction.",
                  times_text(run->step_time / run->predicted_step_time));
  if (const std::optional<Doubt>& doubt = anchoring->before.doubt)
    note += fmt::format(" The least certain input is {}. To measure it, {}.", doubt->input,
                        doubt->measure);
  return note;
}

void add_all_findings(Page& page, const Diagnosis& diagnosis) {
  const std::span<const Finding> all = diagnosis.findings;
  const std::span<const Finding> known = all.first(all.size() - diagnosis.suspects);
  add_findings(page, known);
  if (const std::optional<CombinedFix>& together = diagnosis.together) {
    page.heading(fmt::format("Together: {} the speed, at the same global batch",
                             times_text(together->speedup)));
    page.paragraph(text_of(together->changes), 2);
  }
  const std::span<const Finding> likely =
      all.last(diagnosis.suspects).first(diagnosis.suspects - diagnosis.doubtful);
  if (likely.size() > 1)
    page.heading(
        "Suspects for what is unexplained. Each could account for it; none is established.");
  add_findings(page, likely, static_cast<int>(known.size()) + 1);
  if (diagnosis.doubtful == 0) return;
  std::vector<std::string> causes;
  causes.reserve(diagnosis.doubtful);
  for (const Finding& finding : all.last(diagnosis.doubtful)) causes.push_back(finding.cause);
  page.gap();
  page.paragraph(fmt::format("Unlikely, since the other run would then be different too: {}.",
                             joined(causes, ", ")));
}

}  // namespace

std::string diagnosis_text(const Diagnosis& diagnosis, Colour colour) {
  Page page(colour);
  page.answer(conclusion_text(diagnosis), !diagnosis.healthy() && !diagnosis.findings.empty());
  std::vector<std::string> notes = diagnosis.notes;
  if (!diagnosis.estimate) {
    add_all_findings(page, diagnosis);
    add_notes_and_assumptions(page, notes, {});
    return page.text();
  }

  const Result& given = diagnosis.estimate->result;
  add_unmodelled(page, given.unmodelled);
  if (diagnosis.conclusion == Conclusion::does_not_fit) {
    page.heading("Memory of the fullest GPU");
    page.table(memory_by_cause(given.memory));
  } else if (diagnosis.preprocessing.empty()) {
    add_figures(page, diagnosis);
    add_contrasts(page, diagnosis);
  }
  add_all_findings(page, diagnosis);

  if (std::optional<std::string> note = slow_end_note(diagnosis)) notes.push_back(std::move(*note));
  if (!given.fits() && diagnosis.conclusion == Conclusion::does_not_fit &&
      !diagnosis.findings.empty())
    notes.emplace_back("Each speed is against the job as it is, if that had the memory.");
  if (diagnosis.preprocessing.empty())
    notes.insert(notes.end(), given.notes.begin(), given.notes.end());
  Scenario scenario = explained_job(diagnosis).scenario;
  add_notes_and_assumptions(page, notes, keys_of(scenario), given.model.assumed);
  return page.text();
}

}  // namespace stepsim::report
