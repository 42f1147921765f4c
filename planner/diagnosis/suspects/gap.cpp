#include "planner/diagnosis/suspects/gap.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/quantity_text.hpp"
#include "estimate/posterior.hpp"
#include "estimate/suspects.hpp"
#include "planner/diagnosis/solve.hpp"

namespace stepsim::planner::diagnosis {
namespace {

Scenario edited(Scenario scenario, const Edit& edit) {
  edit(scenario);
  return scenario;
}

}  // namespace

std::optional<double> Gap::ratio(const TimedRun& run, const Edit& edit) const {
  const std::optional<Result> result = job_.simulate(edited(run.observation.scenario, edit));
  if (!result) return std::nullopt;
  return estimate::figure_in(*result, run.observation.figure) / run.observation.value;
}

std::optional<double> Gap::solve(Range<double> bounds,
                                 const std::function<Edit(double)>& edit_for) const {
  return value_where_one(bounds, [&](double value) { return ratio(run_, edit_for(value)); });
}

std::size_t Gap::nearest(std::span<const Edit> edits) const {
  std::vector<double> misses;
  misses.reserve(edits.size());
  for (const Edit& edit : edits)
    misses.push_back(
        std::abs(std::log(ratio(run_, edit).value_or(std::numeric_limits<double>::max()))));
  return std::ranges::min_element(misses) - misses.begin();
}

std::optional<std::string> Gap::outcome_of(const Edit& edit) const {
  const std::optional<double> reached = ratio(run_, edit);
  // It must close half of the gap, come within a factor of 2, and leave what its range can hold.
  const double gap = std::log(run_.excess());
  if (!reached || std::abs(std::log(*reached)) > std::min(0.5 * std::abs(gap), std::log(2.0)))
    return std::nullopt;
  const Result result = job_.estimate(edited(job_.stated(), edit));
  const Seconds end = *reached < 1 ? result.step_time_range.high : result.step_time_range.low;
  constexpr double stretch = estimate::most_surprise / estimate::reach;
  if (std::abs(std::log(*reached)) > stretch * std::abs(std::log(end / result.step_time)))
    return std::nullopt;

  const Seconds observed{run_.observation.value};
  const Seconds left = observed * (1 - *reached);
  const char* const figure = run_.observation.figure == Figure::step_time    ? "a step"
                             : run_.observation.figure == Figure::epoch_time ? "an epoch"
                                                                             : "the run";
  return fmt::format("{} would take {}, {}", figure, text_of(observed * *reached),
                     std::abs(*reached - 1) < 0.03 ? "as observed"
                     : *reached < 1                ? fmt::format("which leaves {}", text_of(left))
                                    : fmt::format("{} more than observed", text_of(-left)));
}

Gap::Ranked Gap::findings(std::vector<Suspect> suspects, std::span<const TimedRun> runs) const {
  constexpr double agreement = 1.3;
  std::vector<Finding> likely;
  std::vector<Finding> doubtful;
  for (Suspect& suspect : suspects) {
    Finding finding{.cause = std::move(suspect.cause),
                    .evidence = std::move(suspect.evidence),
                    .fix = std::move(suspect.fix),
                    .certainty = Certainty::suspected,
                    .check = std::move(suspect.check)};
    if (suspect.edit)
      finding.would_need = changes_between(job_.stated(), edited(job_.stated(), suspect.edit));
    const auto speaks_against = [&](const TimedRun& other) {
      if (!suspect.edit || changes_between(other.observation.scenario, job_.stated()).empty())
        return false;
      const double reached = ratio(other, suspect.edit).value_or(1);
      return std::abs(std::log(reached)) > std::log(agreement);
    };
    const auto other = std::ranges::find_if(runs, speaks_against);
    if (other != runs.end()) {
      const std::string& changes = other->observation.changes;
      finding.evidence += fmt::format(" But the run {} does not agree with it.",
                                      changes.empty() ? "without changes" : "with " + changes);
    }
    (other == runs.end() ? likely : doubtful).push_back(std::move(finding));
  }
  std::erase_if(doubtful, [&](const Finding& finding) {
    return std::ranges::count(likely, finding.cause, &Finding::cause) > 0;
  });
  return {std::move(likely), std::move(doubtful)};
}

void add_if_it_accounts(const Gap& gap, Suspect suspect, std::vector<Suspect>& suspects) {
  const std::optional<std::string> outcome = gap.outcome_of(suspect.edit);
  if (!outcome) return;
  suspect.evidence += fmt::format(", {}.", *outcome);
  suspects.push_back(std::move(suspect));
}

std::vector<Suspect> suspects_of_slow_run(const Gap& gap) {
  std::vector<Suspect> suspects;
  // A guess that hits the observed time without a free value says more than one that is fitted.
  add_job_suspects(gap, suspects);
  const Result& expected = gap.job().result();
  const bool waits_for_input =
      estimate::is_host_bound(expected) && expected.bottleneck == Cause::input;
  if (!waits_for_input) add_link_suspects(gap, suspects);
  add_host_suspects(gap, suspects);
  add_time_outside_steps(gap, suspects);
  return suspects;
}

}  // namespace stepsim::planner::diagnosis
