#include "commands/observed.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/quantity_text.hpp"
#include "formats/field.hpp"
#include "report/phrases.hpp"
#include "sim/simulate.hpp"

namespace stepsim::commands {
namespace {

/// Flags may correct the file's description of a run, or be meant as a what-if, which they are not.
bool flags_change_observed_file(const Request& request) {
  const auto is_observation = [](const formats::Change& change) {
    return formats::plain_key(change.key).starts_with("observed");
  };
  return request.observed.empty() && std::ranges::none_of(request.changes, is_observation) &&
         (request.machine || !request.changes.empty());
}

double step_time_of(const formats::Pace& pace, const Result& result) {
  using Unit = formats::Pace::Unit;
  if (pace.unit == Unit::step) return pace.seconds;
  if (pace.unit == Unit::pass) return pace.seconds * *result.scenario.training.grad_accum;
  if (pace.unit == Unit::sample) return pace.seconds * result.global_batch;
  const double tokens = result.tokens_per_second.value_or(0) * result.step_time.value();
  if (tokens == 0) {
    throw InputError("observed", "this model's samples have no tokens",
                     "give samples/s, or the time of a step");
  }
  if (pace.unit == Unit::token) return pace.seconds * tokens;
  return pace.seconds * tokens / result.scenario.cluster.gpus();
}

std::string conversion_text(const formats::Pace& pace, const Result& result) {
  using Unit = formats::Pace::Unit;
  const int passes = *result.scenario.training.grad_accum;
  if (pace.unit == Unit::pass && passes > 1)
    return fmt::format(", taken to count batches, of which a step has {}", passes);
  if (pace.unit == Unit::sample)
    return fmt::format(", at {} a step", report::counted(result.global_batch, "sample"));
  return pace.unit == Unit::token || pace.unit == Unit::token_of_a_gpu
             ? ", at this scenario's tokens a step"
             : "";
}

/// Adds the log's figures to those that were typed.
void read_log(formats::ObservedRun& run, const Result& result, std::vector<std::string>& notes) {
  const formats::TrainingLog& log = run.log->log;
  const std::string name = run.log->name.empty() ? "The pasted text" : run.log->name;
  if (log.empty() && run.readings.empty() && run.job_readings.empty()) {
    throw InputError("observed", name + " shows no time of a training step",
                     "give the progress bar's line with its s/it or it/s, or a time such as 1.9s",
                     run.place.text());
  }
  const bool is_timed = std::ranges::any_of(
      run.readings, [](const auto& reading) { return !is_memory(reading.figure); });
  const double time = log.pace ? step_time_of(*log.pace, result) : 0;
  if (!is_timed && time >= 1e-6 && time <= 1e9) {
    run.readings.push_back({Figure::step_time, time});
    notes.push_back(fmt::format("{} gives {} a step, by {}{}.", name, text_of(Seconds{time}),
                                log.pace->source, conversion_text(*log.pace, result)));
  } else if (!is_timed && !log.preprocess_rate) {
    notes.push_back(name +
                    " shows how many steps there are, but no time. The Trainer writes that into "
                    "its state only at the end of a run; until then, give its progress bar.");
  }

  const auto add = [&](JobFigure figure, std::optional<double> value) {
    const auto is_same = [&](const auto& reading) { return reading.first == figure; };
    if (value && std::ranges::none_of(run.job_readings, is_same))
      run.job_readings.emplace_back(figure, *value);
  };
  add(JobFigure::preprocess_rate, log.preprocess_rate);
  add(JobFigure::total_steps, log.total_steps);
  add(JobFigure::epoch_steps, log.epoch_steps);
  if (log.epoch_passes)
    add(JobFigure::epoch_steps,
        std::ceil(*log.epoch_passes / *result.scenario.training.grad_accum));
}

/// Empty where they agree, or the scenario does not tell.
std::string note_on_steps(const JobObservation& seen, const Result& result) {
  if (seen.figure == JobFigure::preprocess_rate || !result.whole_job) return {};
  const bool of_epoch = seen.figure == JobFigure::epoch_steps;
  const double steps =
      of_epoch ? result.whole_job->steps_per_epoch.value_or(seen.value) : result.whole_job->steps;
  const double ratio = seen.value / steps;
  if (std::abs(ratio - 1) < 0.1 || std::abs(seen.value - steps) <= 1) return {};
  const double ranks = result.global_batch / *result.scenario.training.micro_batch /
                       *result.scenario.training.grad_accum;
  return fmt::format(
      "The observed run has {}{}, and its scenario {}: {}.", report::counted(seen.value, "step"),
      of_epoch ? " an epoch" : "", count_text(steps),
      std::abs(ratio / ranks - 1) < 0.1 ? "as if every rank read every sample (data.sharded: false)"
                                        : "check the samples, the epochs and the batch");
}

void check_period(Figure figure, const Result& result, const formats::Place& place) {
  if ((figure == Figure::epoch_time && !result.epoch_time) ||
      (figure == Figure::run_time && !result.run_time)) {
    throw InputError("observed", "the time of an epoch or a run needs the number of samples",
                     "state data.samples, or give the time of a step", place.text());
  }
}

Result simulated(const formats::ScenarioDocument& document, const Scenario& scenario,
                 const Knowledge& knowledge) {
  return locating_errors(document, [&] { return sim::simulate(scenario, knowledge.parameters); });
}

}  // namespace

Scenario Observed::completed(Scenario scenario, const Knowledge& knowledge) const {
  for (const auto& [observed, changes, figure, value] : job_observations) {
    Preprocess& preprocess = scenario.data.preprocess;
    if (figure == JobFigure::preprocess_rate && !preprocess.per_sample.stated()) {
      // Any run will do, since a sample's own time is the same in all of them.
      Scenario timed = observed;
      timed.data.preprocess.per_sample = Seconds{1};
      const double rate = *sim::simulate(timed, knowledge.parameters).preprocess_rate;
      preprocess.per_sample = Seconds{rate / value};
      if (changes.empty()) preprocess.processes = observed.data.preprocess.processes;
    } else if (figure == JobFigure::total_steps && changes.empty() &&
               !scenario.data.samples.stated() && !scenario.training.max_steps.stated()) {
      scenario.training.max_steps = value;
    }
  }
  return scenario;
}

Scenario runnable_scenario(const formats::ScenarioDocument& document, const Knowledge& knowledge) {
  Scenario scenario = document.scenario();
  simulated(document, scenario, knowledge);
  return scenario;
}

Observed read_observed(const formats::ScenarioDocument& document, const Request& request,
                       const Knowledge& knowledge) {
  Observed observed;
  bool has_preprocessing = false;
  for (formats::ObservedRun& run : document.observed()) {
    const formats::ScenarioDocument changed = document.with(run.changes.list);
    Scenario scenario = changed.scenario();
    if (run.log && run.log->log.preprocess_processes > 0)
      scenario.data.preprocess.processes = run.log->log.preprocess_processes;
    const Result result = simulated(changed, scenario, knowledge);
    if (run.log) read_log(run, result, observed.notes);

    for (const auto& [figure, value] : run.readings) {
      check_period(figure, result, run.place);
      observed.observations.push_back({scenario, run.changes.text, figure, value});
    }
    for (const auto& [figure, value] : run.job_readings) {
      observed.job_observations.push_back({scenario, run.changes.text, figure, value});
      has_preprocessing |= figure == JobFigure::preprocess_rate;
      std::string note = note_on_steps(observed.job_observations.back(), result);
      if (!note.empty()) observed.notes.push_back(std::move(note));
    }
  }

  if (has_preprocessing) {
    observed.notes.emplace_back(
        "Preprocessing runs on the CPU before the first step, so its observed rate does not bear "
        "on the step. More GPUs do not speed it up: do it once and save it.");
  }
  if (!observed.observations.empty() && flags_change_observed_file(request)) {
    observed.notes.emplace_back(
        "The file's observed runs were taken to be of the job with these flags. For a what-if, use "
        "`stepsim compare --with`.");
  }
  return observed;
}

}  // namespace stepsim::commands
