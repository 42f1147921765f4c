#include "estimate/estimate.hpp"

#include <tbb/parallel_for_each.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/degrees.hpp"

namespace stepsim::estimate {
namespace {

Shift shift_of(const Result& moved, const Result& from) {
  return {std::log(moved.step_time / from.step_time),
          std::log(moved.memory.device / from.memory.device),
          std::log(moved.memory.needed / from.memory.needed)};
}

/// The GPU's busy time, and its idle time by cause. The critical path would not do: a link that is
/// barely slower than the kernels beside it takes all of that path, yet leaves the GPU little idle.
ByCause<Seconds> busy_and_idle(const Result& result) {
  ByCause<Seconds> parts = result.breakdown;
  const Seconds waits = result.step_time - parts[Cause::compute];
  const Seconds idle =
      std::clamp(result.step_time - result.gpu_busy, Seconds{}, std::max(waits, Seconds{}));
  for (Seconds& part : parts.values) part *= waits > Seconds{} ? idle / waits : 0;
  parts[Cause::compute] = result.step_time - idle;
  return parts;
}

/// How far two steps differ, cause by cause, as a share of the longer. Each is divided by its count
/// first.
double unshared(const Result& a, double a_count, const Result& b, double b_count) {
  const ByCause<Seconds> a_parts = busy_and_idle(a);
  const ByCause<Seconds> b_parts = busy_and_idle(b);
  double sum = 0;
  for (std::size_t cause = 0; cause < cause_count; ++cause)
    sum += std::abs((a_parts.values[cause] / a_count - b_parts.values[cause] / b_count).value());
  return sum / std::max(a.step_time / a_count, b.step_time / b_count).value();
}

/// With real runs, what is unexplained is only how this job differs from the nearest.
double floor_of(const Result& result, const std::vector<Result>& runs, double floor,
                decltype(floor_between) between, const Doubts& doubts) {
  if (runs.empty()) return floor;
  double nearest = std::numeric_limits<double>::infinity();
  for (const Result& run : runs) nearest = std::min(nearest, between(result, run, doubts));
  return std::hypot(doubts.noise, nearest);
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

Probes probes_of(const Trial& trial, const Evidence& evidence) {
  Probes probes = evidence.probes;
  for (const Unsure& unsure : trial.inputs())
    probes.insert({unsure, {Deviations{{unsure, -reach}}, Deviations{{unsure, reach}}}});
  for (auto& [unsure, ends] : probes) {
    for (Deviations& end : ends) end.insert(evidence.likeliest.begin(), evidence.likeliest.end());
  }
  return probes;
}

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
  const double by_pass =
      unshared(a, *a.scenario.training.grad_accum, b, *b.scenario.training.grad_accum);
  const double by_sample = unshared(a, a.global_batch, b, b.global_batch);
  return doubts.time_floor * std::sqrt(2 * (by_pass + by_sample));
}

double memory_floor_between(const Result& a, const Result& b, const Doubts& doubts) {
  const auto [less, more] = std::minmax(a.memory.allocated, b.memory.allocated);
  return doubts.memory_floor * std::sqrt(2 * (1 - less / more));
}

Response respond(const Trial& trial, const Evidence& evidence) {
  const Doubts& doubts = trial.doubts();
  Response response{.result = trial.at(evidence.likeliest)};
  Result& result = response.result;

  const Probes probes = probes_of(trial, evidence);
  for (const auto& probe : probes) response.shifts[probe.first] = {};
  tbb::parallel_for_each(response.shifts, [&](auto& entry) {
    for (const int end : {0, 1})
      entry.second[end] = shift_of(trial.at(probes.at(entry.first)[end]), result);
  });

  const bool is_split = degrees_of(result.scenario.training).split_the_model();
  const double time_floor = std::max(doubts.time_floor, is_split ? doubts.split_time_floor : 0);
  Width time(floor_of(result, evidence.timed_runs, time_floor, floor_between, doubts));
  Width device(
      floor_of(result, evidence.sized_runs, doubts.memory_floor, memory_floor_between, doubts));
  Width needed = device;
  for (const auto& [unsure, ends] : response.shifts) {
    const auto& [low, high] = ends;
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
