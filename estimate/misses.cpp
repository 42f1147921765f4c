#include "estimate/misses.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>

#include "core/degrees.hpp"
#include "core/error.hpp"
#include "sim/collectives/communicator.hpp"
#include "sim/simulate.hpp"

namespace stepsim::estimate {
namespace {

/// A run this near the edge of memory counts a little even where `fits` is right.
constexpr double fit_margin = 0.02;

/// The place about which `values` have the least loss, found from their median. Unlike their
/// mean, it stays with the many where a few runs are far off.
double centre_of(std::vector<double> values) {
  constexpr int reweightings = 4;
  std::ranges::sort(values);
  double centre = (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
  for (int round = 0; round < reweightings; ++round) {
    double pull = 0;
    double weights = 0;
    for (const double value : values) {
      const double weight = 1 / (loss_scale * loss_scale + (value - centre) * (value - centre));
      pull += weight * value;
      weights += weight;
    }
    centre = pull / weights;
  }
  return centre;
}

bool runs_split_model(const Measurement& run) {
  const auto* const job = std::get_if<Scenario>(&run.scenario);
  return job != nullptr && degrees_of(job->training).split_the_model();
}

/// The miss in a run's own time that weighs as `loss_scale` does in a ratio. It is wider, since
/// a team's machine and software move all of its runs alike, and most with model parallelism.
double time_scale(const Measurement& run) {
  if (!std::holds_alternative<Scenario>(run.scenario)) return loss_scale;
  return runs_split_model(run) ? 0.18 : 0.08;
}

Miss training_miss(const Measurement& run, const Result& result) {
  Miss miss{.predicted = result.step_time};
  if (run.time) miss.time = std::log(result.step_time / *run.time);
  if (run.samples_per_second)
    miss.time = std::log(*run.samples_per_second / result.samples_per_second);
  if (run.tokens_per_second && result.tokens_per_second) {
    miss.time = std::log(*run.tokens_per_second / *result.tokens_per_second);
  }

  // nvidia-smi tells of the allocator too, so it is used even where tensors were also measured.
  const MemoryUse& memory = result.memory;
  if (run.allocated) miss.memory = std::log(memory.allocated / *run.allocated);
  if (run.reserved) miss.memory = std::log(memory.reserved / *run.reserved);
  if (run.device) miss.memory = std::log(memory.device / *run.device);

  const double excess = std::log(memory.needed / memory.capacity);
  if (run.absolute)
    miss.fit = run.fits ? std::max(0.0, excess + fit_margin) : std::min(0.0, excess - fit_margin);
  return miss;
}

}  // namespace

std::optional<Miss> miss_of(const Measurement& run, const Parameters& parameters) {
  try {
    if (const auto* const job = std::get_if<Scenario>(&run.scenario)) {
      return training_miss(run, sim::simulate(*job, parameters));
    }
    const Seconds time =
        sim::simulate_collective(std::get<CollectiveScenario>(run.scenario), parameters.links).time;
    return Miss{.predicted = time,
                .time = run.time ? std::optional(std::log(time / *run.time)) : std::nullopt};
  } catch (const InputError&) {
    return std::nullopt;
  }
}

Equations::Equations(std::span<const Measurement> runs, std::span<const Miss> misses)
    : runs_(runs) {
  // The most that a team's runs weigh together, by kind: they share their machines and software.
  constexpr std::array<double, 5> training_worth{16, 16, 8, 16, 32};
  constexpr std::array<double, 5> collective_worth{8, 12};

  constexpr double runs_for_half_worth = 3;

  std::map<std::string_view, std::size_t> group_index;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    if (misses[run].time && runs[run].absolute) equations_.push_back({run, Kind::time});
    if (misses[run].memory) equations_.push_back({run, Kind::memory});
    if (misses[run].fit)
      equations_.push_back({run, runs[run].fits ? Kind::finished : Kind::out_of_memory});
    if (!misses[run].time || runs[run].group.empty()) continue;
    const std::size_t group =
        group_index.try_emplace(runs[run].group, groups_.size()).first->second;
    groups_.resize(group_index.size());
    groups_[group].push_back(run);
  }
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    if (groups_[group].size() < 2) continue;
    for (const std::size_t run : groups_[group]) equations_.push_back({run, Kind::ratio, group});
  }

  const auto is_training = [&](const Equation& equation) {
    return std::holds_alternative<Scenario>(runs[equation.run].scenario);
  };
  std::map<std::tuple<std::string_view, bool, bool, Kind>, double> counts;
  const auto count = [&](const Equation& equation) -> double& {
    const Measurement& run = runs[equation.run];
    return counts[{run.team, is_training(equation), runs_split_model(run), equation.kind}];
  };
  for (const Equation& equation : equations_) ++count(equation);
  for (Equation& equation : equations_) {
    const auto& worth = is_training(equation) ? training_worth : collective_worth;
    equation.weight =
        worth.at(static_cast<std::size_t>(equation.kind)) / (count(equation) + runs_for_half_worth);
  }
}

std::vector<Residual> Equations::residuals(std::span<const Miss> misses,
                                           std::string_view left_out) const {
  std::vector<double> centres;
  centres.reserve(groups_.size());
  for (const std::vector<std::size_t>& group : groups_) {
    std::vector<double> times;
    times.reserve(group.size());
    for (const std::size_t run : group) times.push_back(misses[run].time.value_or(0));
    centres.push_back(centre_of(std::move(times)));
  }
  std::vector<Residual> residuals;
  residuals.reserve(equations_.size());
  for (const Equation& equation : equations_) {
    const Miss& miss = misses[equation.run];
    double value = miss.time.value_or(0);
    if (equation.kind == Kind::time) value *= loss_scale / time_scale(runs_[equation.run]);
    // The difference of two runs varies sqrt(2) times as much as one run about its group's
    // centre.
    if (equation.kind == Kind::ratio) value = std::sqrt(2.0) * (value - centres[equation.group]);
    if (equation.kind == Kind::memory) value = miss.memory.value_or(0);
    if (equation.kind >= Kind::finished) value = miss.fit.value_or(0);
    residuals.push_back({value, runs_[equation.run].team == left_out ? 0 : equation.weight});
  }
  return residuals;
}

}  // namespace stepsim::estimate
