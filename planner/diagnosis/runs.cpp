#include "planner/diagnosis/runs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/quantity_text.hpp"
#include "planner/diagnosis/lead.hpp"

namespace stepsim::planner::diagnosis {
namespace {

double rate_of_a_gpu(const TimedRun& run) {
  return run.samples_per_second / run.expected.scenario.cluster.gpus();
}

/// Whether `other` is the run that the user would ask about, given both.
bool disappoints(const TimedRun& other, const TimedRun& run) {
  const auto is_too_slow = [](const TimedRun& each) {
    return !each.accounted_for && each.excess() > 1;
  };
  if (is_too_slow(run) || rate_of_a_gpu(other) >= rate_of_a_gpu(run)) return false;
  if (is_too_slow(other)) return true;
  const Cluster& cluster = run.expected.scenario.cluster;
  const Cluster& others = other.expected.scenario.cluster;
  return others.gpu_at(0).name == cluster.gpu_at(0).name && others.gpus() >= cluster.gpus() &&
         rate_of_a_gpu(run) > serious_gain * rate_of_a_gpu(other);
}

}  // namespace

std::vector<TimedRun> timed_runs(const Subject& job, const Anchoring& anchoring) {
  std::vector<TimedRun> runs;
  for (const CheckedRun& checked : anchoring.runs) {
    const Observation& seen = checked.observation;
    if (is_memory(seen.figure)) continue;
    TimedRun& run =
        runs.emplace_back(TimedRun{seen, job.estimate(seen.scenario), checked.accounted_for});
    run.step_time = run.expected.step_time * (seen.value / checked.after);
    run.samples_per_second = useful_rate(run.expected) / run.excess();
    run.predicted_step_time = run.expected.step_time * (checked.before / checked.after);
  }
  return runs;
}

const TimedRun* run_to_explain(const Subject& job, std::span<const TimedRun> runs) {
  const auto own = std::ranges::find_if(runs, [&](const TimedRun& run) {
    return changes_between(run.observation.scenario, job.stated()).empty();
  });
  if (own == runs.end() && runs.size() < 2) return nullptr;
  const TimedRun* chosen = own == runs.end() ? &runs.back() : &*own;
  for (const TimedRun& other : runs) {
    if (disappoints(other, *chosen)) chosen = &other;
  }
  return chosen;
}

Contrast contrast(const Subject& unanchored, const TimedRun& run, const TimedRun& other) {
  const Result& mine = unanchored.result();
  const Result theirs = *unanchored.simulate(other.observation.scenario);
  const Range<double> gain =
      unanchored.range_of(useful_rate(theirs) / useful_rate(mine), other.observation.scenario);
  Contrast contrast{.other = other,
                    .observed = run.samples_per_second / other.samples_per_second,
                    .predicted = useful_rate(mine) / useful_rate(theirs),
                    .predicted_range = {1 / gain.high, 1 / gain.low}};

  // In GPU-seconds a sample, so that a job that scales perfectly differs in nothing.
  const auto cost = [](const Result& result, Cause cause) {
    return result.breakdown[cause].value() * result.scenario.cluster.gpus() / result.global_batch;
  };
  double largest = 0;
  double sum = 0;
  for (std::size_t index = 0; index < cause_count; ++index) {
    const auto cause = static_cast<Cause>(index);
    const double difference = std::abs(cost(run.expected, cause) - cost(other.expected, cause));
    sum += difference;
    if (difference <= largest) continue;
    largest = difference;
    contrast.cause = cause;
  }
  const double whole = run.expected.scenario.cluster.gpus() / run.expected.samples_per_second;
  contrast.share = sum > 0.05 * whole ? largest / sum : 0;
  return contrast;
}

std::optional<Finding> misread_step(const TimedRun& run, const TimedRun& other) {
  const bool is_larger = run.expected.global_batch > other.expected.global_batch;
  const TimedRun& large = is_larger ? run : other;
  const TimedRun& small = is_larger ? other : run;
  const double batches = large.expected.global_batch / small.expected.global_batch;
  const double steps = large.step_time / small.step_time;
  if (large.observation.figure != Figure::step_time ||
      small.observation.figure != Figure::step_time || batches < 1.4 || steps < 0.9 ||
      steps > 1.5 * batches)
    return std::nullopt;
  const double speed = batches / steps;
  return Finding{
      .cause = "misread-step",
      .evidence = fmt::format(
          "The steps are not alike: that of {} holds {} samples, and that of {} holds {}, because "
          "the batch that is set is each GPU's, in each pass. By samples a second, the run with "
          "the larger step is {}.",
          text_of(large.step_time), count_text(large.expected.global_batch),
          text_of(small.step_time), count_text(small.expected.global_batch),
          speed >= 1 ? times_text(speed) + " as fast"
                     : "only " + times_text(1 / speed) + " slower"),
      .fix = "Compare samples/s or the time of an epoch, not s/it.",
      .kind = FindingKind::advice};
}

}  // namespace stepsim::planner::diagnosis
