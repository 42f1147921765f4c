#include "planner/speedup.hpp"

#include <algorithm>
#include <cmath>

namespace stepsim::planner {
namespace {

using estimate::Deviations;

/// What each end of each input adds to the logarithm of the speed-up.
using Gains = std::map<estimate::Unsure, std::array<double, 2>>;

Gains gains_of(const Side& baseline, const Side& option) {
  Gains gains;
  for (const auto& [side, sign] : {std::pair{&baseline, 1}, std::pair{&option, -1}}) {
    for (const auto& [unsure, shifts] : side->response.shifts) {
      for (const int end : {0, 1}) gains[unsure][end] += sign * shifts[end].time;
    }
  }
  return gains;
}

struct End {
  double shift = 0;  ///< Of the logarithm of the speed-up.
  double floor = 0;
};

/// The furthest that the inputs together take the speed-up: up for a `sign` of 1, and down for -1.
/// A wait that they remove there can no longer be wrong, so it leaves the floor.
End furthest(int sign, const Gains& gains, const Side& baseline, const Side& option,
             const estimate::Evidence& evidence) {
  const auto pull = [&](const std::array<double, 2>& gain) {
    return std::max({0.0, sign * gain[0], sign * gain[1]});
  };
  double length = 0;
  double strongest = 0;
  for (const auto& [unsure, gain] : gains) {
    length = std::hypot(length, pull(gain));
    strongest = std::max(strongest, pull(gain));
  }
  const Doubts& doubts = baseline.trial.doubts();
  const double floor =
      estimate::floor_between(baseline.response.result, option.response.result, doubts);
  if (length == 0) return {0, floor};

  estimate::Probes probes = estimate::probes_of(baseline.trial, evidence);
  probes.merge(estimate::probes_of(option.trial, evidence));
  Deviations centre = evidence.likeliest;
  Deviations together = centre;
  for (const auto& [unsure, gain] : gains) {
    for (const auto& [input, deviation] :
         probes.at(unsure)[sign * gain[1] > sign * gain[0] ? 1 : 0]) {
      together[input] += pull(gain) / length * (deviation - centre[input]);
    }
  }
  const Result before = baseline.trial.at(together);
  const Result after = option.trial.at(together);
  const double gain = (before.step_time / baseline.response.result.step_time) /
                      (after.step_time / option.response.result.step_time);
  return {sign * std::max(strongest, sign * std::log(gain)),
          std::min(floor, estimate::floor_between(before, after, doubts))};
}

}  // namespace

estimate::Width speedup_width(const Side& baseline, const Side& option,
                              const estimate::Evidence& evidence) {
  const Doubts& doubts = baseline.trial.doubts();
  const Gains gains = gains_of(baseline, option);
  const End low = furthest(-1, gains, baseline, option, evidence);
  const End high = furthest(1, gains, baseline, option, evidence);
  estimate::Width width(low.floor, high.floor);
  const auto widest = std::ranges::max_element(gains, {}, [](const Gains::value_type& entry) {
    const auto [down, up] = std::minmax({0.0, entry.second[0], entry.second[1]});
    return up - down;
  });
  if (widest != gains.end())
    width.add(doubts.inputs[widest->first.first].doubt, low.shift, high.shift);
  return width;
}

}  // namespace stepsim::planner
