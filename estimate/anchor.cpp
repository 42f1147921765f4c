#include "estimate/anchor.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "estimate/posterior.hpp"
#include "estimate/suspects.hpp"

namespace stepsim::estimate {
namespace {

struct Candidate {
  const ObservedTrial* run;
  CheckedRun* checked;
  Likeliest alone;
};

/// A first run has the floor's share of the range too, as far as the inputs' bounds let them reach
/// it. Later runs have that share in their noise.
double surprise_of_first(const Candidate& candidate) {
  constexpr double reached = 2;
  const auto& [run, checked, alone] = candidate;
  if (alone.cost == 0 || alone.largest_miss > reached) return std::sqrt(alone.cost);
  const Doubts& doubts = run->trial.doubts();
  const double floor =
      is_memory(run->observation->figure) ? doubts.memory_floor : doubts.time_floor;
  const double miss = std::abs(std::log(run->observation->value / checked->before));
  return miss / std::hypot(miss / std::sqrt(alone.cost), floor);
}

/// Adds to `evidence` what the runs of one kind show, and notes in `checked` how each fared.
void weigh(std::span<const ObservedTrial> runs, bool memory, double most_slowness,
           std::span<CheckedRun> checked, Evidence& evidence) {
  std::vector<Candidate> candidates;
  for (std::size_t index = 0; index < runs.size(); ++index) {
    const ObservedTrial* const run = &runs[index];
    if (is_memory(run->observation->figure) == memory)
      candidates.push_back({run, &checked[index], likeliest({&run, 1})});
  }
  std::ranges::stable_sort(candidates, {}, [](const Candidate& each) { return each.alone.cost; });

  std::vector<const ObservedTrial*> accepted;
  Likeliest best;
  for (const Candidate& candidate : candidates) {
    accepted.push_back(candidate.run);
    const bool first = accepted.size() == 1;
    const Likeliest joint = first ? candidate.alone : likeliest(accepted);
    candidate.checked->surprise =
        first ? surprise_of_first(candidate) : std::sqrt(std::max(0.0, joint.cost - best.cost));
    const bool is_slow = !memory && candidate.run->observation->value > candidate.checked->before;
    candidate.checked->accounted_for =
        candidate.checked->surprise <= (is_slow ? most_slowness : most_surprise);
    if (candidate.checked->accounted_for) {
      best = joint;
    } else {
      accepted.pop_back();
    }
  }
  if (accepted.empty()) return;
  evidence.probes.merge(probes_around(best.deviations, accepted));
  evidence.likeliest.merge(best.deviations);
}

std::vector<MovedInput> moved_inputs(const Deviations& deviations, const Doubts& doubts) {
  std::vector<MovedInput> moved;
  for (const auto& [unsure, deviation] : deviations) {
    const UncertainInput& input = doubts.inputs[unsure.first];
    const double cost = cost_at(input, deviation);
    if (std::abs(cost - 1) < 0.005) continue;
    const std::string owner = unsure.second.empty() ? "" : " (" + unsure.second + ')';
    moved.push_back({input.doubt.input + owner, input.of_memory, cost, deviation});
  }
  std::ranges::stable_sort(moved, std::greater{},
                           [](const MovedInput& input) { return std::abs(input.deviation); });
  return moved;
}

}  // namespace

Anchored anchor(const Trial& baseline, std::span<const Observation> observations,
                double most_slowness) {
  Response unanchored = respond(baseline, {});
  if (observations.empty()) return {.response = std::move(unanchored)};

  Anchoring anchoring{.before = std::move(unanchored.result)};
  std::vector<ObservedTrial> runs;
  for (const Observation& observation : observations) {
    runs.push_back({&observation, baseline.variant(observation.scenario)});
    anchoring.runs.push_back({observation, runs.back().figure_of(runs.back().trial.usual())});
  }

  Evidence evidence;
  for (const bool memory : {false, true})
    weigh(runs, memory, most_slowness, anchoring.runs, evidence);
  for (std::size_t index = 0; index < runs.size(); ++index) {
    CheckedRun& checked = anchoring.runs[index];
    const Figure figure = checked.observation.figure;
    const Result result = runs[index].trial.at(evidence.likeliest);
    checked.after = runs[index].figure_of(result);
    if (checked.accounted_for) {
      (is_memory(figure) ? evidence.sized_runs : evidence.timed_runs).push_back(result);
    } else {
      checked.checks = suspects(result, figure, checked.observation.value / checked.after);
    }
  }
  anchoring.moved = moved_inputs(evidence.likeliest, baseline.doubts());

  Response response = respond(baseline, evidence);
  if (std::ranges::any_of(evidence.timed_runs, std::not_fn(&Result::fits))) {
    response.result.notes.emplace_back(
        "stepsim finds too little memory for a run that was observed, so it overstates this job's "
        "need. Add what nvidia-smi showed, as in --observed '1.9s 13GiB'.");
  }
  return {std::move(evidence), std::move(response), std::move(anchoring)};
}

Estimate estimate(const Scenario& scenario, std::span<const Observation> observations,
                  const Knowledge& knowledge) {
  Anchored anchored = anchor(Trial(scenario, knowledge), observations);
  return {std::move(anchored.response.result), std::move(anchored.anchoring)};
}

}  // namespace stepsim::estimate
