#include "planner/diagnosis/diagnose.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <limits>

#include "core/quantity_text.hpp"
#include "planner/diagnosis/causes/causes.hpp"
#include "planner/diagnosis/causes/preprocessing.hpp"
#include "planner/diagnosis/runs.hpp"
#include "planner/diagnosis/suspects/gap.hpp"
#include "planner/diagnosis/together.hpp"

namespace stepsim::planner {
namespace {

using namespace diagnosis;

/// In standard deviations. It is stricter than a prediction's anchoring: whoever asks has a slow
/// job, and to call that healthy costs them more than one check too many.
constexpr double most_slowness = 2;

void append(std::vector<Finding>& findings, const std::vector<Finding>& more) {
  findings.insert(findings.end(), more.begin(), more.end());
}

/// Adds what the rules find, but advice that gains less than `least_advice`. True where an edit
/// alone mends a fault or gains much.
bool add_weighed_leads(const Subject& job, double least_advice, const Progress& progress,
                       std::vector<Finding>& findings) {
  const Leads leads = leads_of(job);
  bool settings_cost = false;
  for (std::size_t index = 0; index < leads.size(); ++index) {
    progress("Simulating fixes", static_cast<double>(index) / static_cast<double>(leads.size()));
    std::optional<Weighed> weighed = weigh(job, leads[index]);
    if (!weighed) continue;
    Finding& finding = weighed->finding;
    const bool is_fault = finding.kind == FindingKind::fault;
    if (!is_fault && *finding.speedup < least_advice) continue;
    if (std::ranges::count(findings, finding.changes, &Finding::changes) > 0) continue;
    settings_cost = settings_cost || (weighed->price == Price::none &&
                                      (is_fault || *finding.speedup >= serious_gain));
    findings.push_back(std::move(finding));
  }
  return settings_cost;
}

void add_suspects(const Subject& job, const TimedRun& run, std::span<const TimedRun> runs,
                  Diagnosis& answer) {
  const Subject subject = job.with(run.observation.scenario, run.expected);
  const Gap gap(subject, run);
  const auto [likely, doubtful] =
      gap.findings(run.excess() > 1 ? suspects_of_slow_run(gap) : suspects_of_fast_run(gap), runs);
  append(answer.findings, likely);
  append(answer.findings, doubtful);
  answer.suspects = likely.size() + doubtful.size();
  answer.doubtful = likely.empty() ? 0 : doubtful.size();
  answer.unexplained = run;
  answer.conclusion = Conclusion::unexplained;
}

/// A gain is simulated on the expected step, and says nothing of the gap.
void add_gains_on_observed(const TimedRun& run, std::vector<Finding>& findings) {
  for (Finding& finding : findings) {
    if (!finding.speedup_range) continue;
    finding.fix +=
        fmt::format(" The gain is on the expected step; {}, it is {}.",
                    run.excess() < 1 ? "against the real run" : "if what is unexplained goes too",
                    times_text(*finding.speedup * run.excess()));
  }
}

/// Anchoring may have accounted for a run by taking its texts to be short.
void add_short_texts(const Subject& job, Diagnosis& answer) {
  const Setting<double>& mean = job.data().lengths.mean;
  if (!answer.run || !answer.run->accounted_for || !mean.assumed() ||
      *mean > 0.7 * *job.training().seq_len)
    return;
  answer.findings.push_back(
      {.cause = "short-texts",
       .evidence = fmt::format("A step of full-length texts would take {}. A cut-off is not a "
                               "length: texts of about {} tokens "
                               "under the cut-off of {} account for the run. Until they are "
                               "measured, they may hide a slowdown.",
                               text_of(answer.run->predicted_step_time), count_text(*mean),
                               *job.training().seq_len),
       .fix = "Give the dataset, or state data.lengths.mean.",
       .certainty = Certainty::suspected,
       .check = "stepsim explain YOUR_FILES --dataset DATA.jsonl",
       .kind = FindingKind::advice,
       .would_need = {{"data.lengths.mean", fmt::format("{}", *mean)}}});
}

/// `job` is that of `answer.run`, where there is one.
void explain_steps(const Subject& job, std::span<const TimedRun> runs, const Progress& progress,
                   Diagnosis& answer) {
  std::optional<Finding> misreading;
  for (const Contrast& each : answer.contrasts) {
    if (!misreading) misreading = misread_step(*answer.run, each.other);
  }
  // Advice on tuning must not bury the answer to what was asked.
  const bool has_gap = answer.run && !answer.run->accounted_for;
  double least_advice = has_gap ? std::max(answer.run->excess(), 1 / answer.run->excess()) : 1;
  if (misreading) least_advice = std::numeric_limits<double>::infinity();

  if (add_weighed_leads(job, least_advice, progress, answer.findings))
    answer.conclusion = Conclusion::settings;
  const auto gains = std::ranges::count_if(
      answer.findings, [](const Finding& each) { return each.speedup.has_value(); });
  if (gains > 1 && least_advice == 1) answer.together = together(job);
  if (misreading) answer.findings.push_back(std::move(*misreading));
  append(answer.findings, environment_findings(job));
  add_short_texts(job, answer);

  progress("Simulating suspects", 1);
  const auto other_gap = std::ranges::find(runs, false, &TimedRun::accounted_for);
  const bool has_fault =
      std::ranges::count(answer.findings, FindingKind::fault, &Finding::kind) > 0;
  if (has_gap) {
    add_gains_on_observed(*answer.run, answer.findings);
    add_suspects(job, *answer.run, runs, answer);
  } else if (other_gap != runs.end() && !(has_fault && answer.run)) {
    add_suspects(job, *other_gap, runs, answer);
  }
}

std::vector<JobObservation> preprocessing_rates(const Facts& facts) {
  std::vector<JobObservation> rates = facts.job_observations;
  std::erase_if(
      rates, [](const JobObservation& seen) { return seen.figure != JobFigure::preprocess_rate; });
  std::ranges::stable_sort(rates, {}, &JobObservation::value);
  return rates;
}

void explain_job(const Subject& job, std::span<const TimedRun> runs, const Progress& progress,
                 Diagnosis& answer) {
  const std::vector<JobObservation> rates = preprocessing_rates(job.facts());
  const bool crashed = job.facts().symptoms.find(Symptom::gpu_out_of_memory);
  if (!rates.empty() && runs.empty() && !crashed) {
    answer.preprocessing = rates;
    answer.findings = preprocessing_findings(job, rates);
    answer.suspects =
        std::ranges::count(answer.findings, Certainty::suspected, &Finding::certainty);
    answer.conclusion = answer.suspects > 0 ? Conclusion::unexplained : Conclusion::settings;
  } else if (job.runs()) {
    explain_steps(job, runs, progress, answer);
  } else {
    answer.findings = ways_to_fit(job);
    answer.conclusion = Conclusion::does_not_fit;
  }
}

/// Not for a job that was seen to run: its release of the framework is more lenient.
void put_refusals_first(const Subject& job, Diagnosis& answer) {
  const std::vector<Finding> refusals = refusal_findings(job);
  answer.findings.insert(answer.findings.begin(), refusals.begin(), refusals.end());
  if (!refusals.empty() && answer.conclusion == Conclusion::hardware)
    answer.conclusion = Conclusion::settings;
}

void add_memory_notes(const Anchoring& anchoring, std::vector<std::string>& notes) {
  for (const CheckedRun& run : anchoring.runs) {
    if (!is_memory(run.observation.figure) || run.accounted_for) continue;
    notes.push_back(fmt::format(
        "The observed {} of memory is not accounted for: {} is expected. {}",
        text_of(Bytes{run.observation.value}), text_of(Bytes{run.after}), run.checks.front()));
  }
}

}  // namespace

Diagnosis diagnose(Scenario scenario, Facts facts, const Knowledge& knowledge,
                   const Progress& progress) {
  apply_what_was_seen(scenario, facts, knowledge);
  const estimate::Trial trial(scenario, knowledge);
  const estimate::Anchored anchored = estimate::anchor(trial, facts.observations, most_slowness);
  Subject job(scenario, anchored.response.result, facts, trial, anchored.evidence);
  Diagnosis answer{.estimate = Estimate{job.result(), anchored.anchoring}};

  std::vector<TimedRun> runs;
  if (anchored.anchoring) {
    runs = timed_runs(job, *anchored.anchoring);
    add_memory_notes(*anchored.anchoring, answer.notes);
  }
  if (const TimedRun* run = run_to_explain(job, runs)) {
    answer.run = *run;
    job = job.with(run->observation.scenario, run->expected);
    const estimate::Evidence none;
    const Subject unanchored(job.stated(), trial.variant(job.stated()).usual(), facts, trial, none);
    for (const TimedRun& other : runs) {
      // One run may have been given as a step and as an epoch.
      const bool same_run = other.observation.changes == run->observation.changes &&
                            other.observation.figure != run->observation.figure;
      if (&other != run && !same_run) answer.contrasts.push_back(contrast(unanchored, *run, other));
    }
  }

  explain_job(job, runs, progress, answer);
  const std::vector<Finding> in_log = log_findings(facts.symptoms, &job, answer.notes);
  const auto first_suspect = answer.findings.end() - static_cast<std::ptrdiff_t>(answer.suspects);
  answer.findings.insert(first_suspect, in_log.begin(), in_log.end());
  std::ranges::stable_sort(answer.findings, std::greater{},
                           [](const Finding& each) { return each.speedup.value_or(0); });
  if (facts.observations.empty()) put_refusals_first(job, answer);
  return answer;
}

Diagnosis diagnose(const Symptoms& symptoms) {
  Diagnosis answer{.conclusion = Conclusion::log};
  answer.findings = log_findings(symptoms, nullptr, answer.notes);
  return answer;
}

}  // namespace stepsim::planner
