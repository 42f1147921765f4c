#include "estimate/estimate.hpp"

#include <algorithm>
#include <cmath>

namespace stepsim::estimate {
namespace {

/// An input that no run has shown anything of is tried alone.
std::map<Unsure, std::array<Deviations, 2>> probes_of(const Trial& trial,
                                                      const Evidence& evidence) {
  auto probes = evidence.probes;
  for (const Unsure& unsure : trial.inputs()) {
    const auto [probe, is_new] = probes.try_emplace(unsure);
    if (!is_new) continue;
    probe->second = {evidence.likeliest, evidence.likeliest};
    probe->second[0][unsure] = -reach;
    probe->second[1][unsure] = reach;
  }
  return probes;
}

Shift shift_of(const Result& moved, const Result& from) {
  return {std::log(moved.step_time / from.step_time),
          std::log(moved.memory.device / from.memory.device),
          std::log(moved.memory.needed / from.memory.needed)};
}

double time_floor(const Result& result, const Evidence& evidence, const Doubts& doubts) {
  double floor = doubts.time_floor;
  for (const Result& run : evidence.timed_runs)
    floor = std::min(floor, floor_between(result, run, doubts));
  return floor;
}

/// Cache never takes the device past its capacity, so only the need decides what is borderline.
Range<Bytes> memory_range(const MemoryUse& memory, const Width& device, const Width& needed) {
  const auto end = [&](double shown, double need) {
    return Bytes{need} > memory.capacity ? Bytes{need} : std::min(Bytes{shown}, memory.capacity);
  };
  const Range<double> shown = device.around(memory.device.value());
  const Range<double> need = needed.around(memory.needed.value());
  return {end(shown.low, need.low), end(shown.high, need.high)};
}

}  // namespace

void Width::add(const Doubt& doubt, double shift, double other_shift) {
  const auto [down, up] = std::minmax({0.0, shift, other_shift});
  below_ += down * down;
  above_ += up * up;
  if (up - down > largest_span_) {
    largest_span_ = up - down;
    largest_ = &doubt;
  }
}

Range<double> Width::around(double value) const {
  return {value * std::exp(-std::sqrt(below_)), value * std::exp(std::sqrt(above_))};
}

std::optional<Doubt> Width::largest() const {
  return largest_ ? std::optional(*largest_) : std::nullopt;
}

double floor_between(const Result& a, const Result& b, const Doubts& doubts) {
  double unshared = 0;
  for (std::size_t cause = 0; cause < cause_count; ++cause)
    unshared += std::abs((a.breakdown.values[cause] - b.breakdown.values[cause]).value());
  return doubts.time_floor * std::sqrt(2 * unshared / std::max(a.step_time, b.step_time).value());
}

Response respond(const Trial& trial, const Evidence& evidence) {
  const Doubts& doubts = trial.doubts();
  Response response{.result = trial.at(evidence.likeliest)};
  Result& result = response.result;

  Width time(time_floor(result, evidence, doubts));
  Width device(doubts.memory_floor);
  Width needed(doubts.memory_floor);
  for (const auto& [unsure, ends] : probes_of(trial, evidence)) {
    const Shift low = shift_of(trial.at(ends[0]), result);
    const Shift high = shift_of(trial.at(ends[1]), result);
    response.shifts[unsure] = {low, high};
    const Doubt& doubt = doubts.inputs[unsure.first].doubt;
    time.add(doubt, low.time, high.time);
    device.add(doubt, low.device, high.device);
    needed.add(doubt, low.needed, high.needed);
  }

  const Range<double> seconds = time.around(result.step_time.value());
  result.step_time_range = {Seconds{seconds.low}, Seconds{seconds.high}};
  result.doubt = time.largest();
  result.memory.range = memory_range(result.memory, device, needed);
  return response;
}

Result estimate(const Scenario& scenario, const Knowledge& knowledge) {
  return respond(Trial(scenario, knowledge), {}).result;
}

}  // namespace stepsim::estimate
