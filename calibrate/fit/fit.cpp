#include "calibrate/fit/fit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "calibrate/fit/inference.hpp"
#include "calibrate/fit/model.hpp"
#include "calibrate/fit/readings.hpp"
#include "core/cluster_keys.hpp"
#include "estimate/least_squares.hpp"

namespace stepsim::calibrate {
namespace {

/// How far a machine's figure may be from the catalog's, as a standard deviation of its logarithm.
/// It decides which of several figures explains a reading.
double doubt_of(Rate rate) {
  switch (rate) {
    case Rate::nvlink_kernels:
    case Rate::nvswitch_reduce:
    case Rate::nvlink_hop:
    case Rate::pcie_hop:
      return 0.15;
    case Rate::shallow_product:
    case Rate::small_product:
    case Rate::pcie_duplex:
    case Rate::socket_link:
    case Rate::nvlink:
      return 0.3;
    default:
      return 0.7;
  }
}

/// What the model leaves unexplained of one reading, where it is alone in its series.
double noise_of(const Reading& reading) {
  // These define their figures, so others must not outvote them.
  if (reading.probe == Probe::host_memory || reading.shape == sim::large_product) return 0.002;
  // At middling sizes NCCL changes protocol, where it may choose otherwise than the model.
  return reading.probe == Probe::collective && reading.bytes < 64 * mib ? 0.05 : 0.02;
}

/// Lets what does not depend on the GPU be fitted where no log names one.
Gpu stand_in() {
  return {.name = "GPU",
          .sms = 100,
          .power = Watts{300},
          .memory = 1024 * gib,
          .memory_speed = 1000 * gigabyte_per_second,
          .fp32 = FlopsPerSecond{2e13},
          .pcie_generation = 6};
}

struct Solution {
  std::vector<Rate> rates;
  ByRate factors;
};

Solution solve(const ReadingModel& model) {
  constexpr double outlier = 0.12;
  constexpr double least_leverage = 0.1;
  constexpr double least_move = 0.05;

  // The errors of one series are not independent, so a long one must not outvote the rest.
  std::map<std::string, double> lengths;
  for (const Reading& reading : model.readings()) ++lengths[series_of(reading)];
  std::vector<double> noise;
  noise.reserve(model.readings().size());
  for (const Reading& reading : model.readings())
    noise.push_back(noise_of(reading) * std::pow(lengths[series_of(reading)], 0.25));

  Solution solution{model.free_rates(), {}};
  const ByRate guess = model.first_guess();
  const auto factors_of = [&](std::span<const double> unknowns) {
    ByRate factors;
    for (std::size_t i = 0; i < unknowns.size(); ++i) {
      const Rate rate = solution.rates[i];
      factors[rate] = (guess[rate] > 0 ? guess[rate] : 1) * std::exp(unknowns[i]);
    }
    return factors;
  };
  // Again without the figures on which no reading turned out to depend.
  while (!solution.rates.empty()) {
    std::vector<double> doubts(solution.rates.size());
    std::ranges::transform(solution.rates, doubts.begin(), doubt_of);
    const estimate::CurveFit fit = estimate::robust_fit(
        [&](std::span<const double> unknowns) { return model.errors(factors_of(unknowns)); }, noise,
        doubts, outlier);
    std::vector<Rate> shown;
    for (std::size_t i = 0; i < doubts.size(); ++i) {
      if (guess[solution.rates[i]] > 0 || fit.leverage[i] > least_leverage ||
          std::abs(fit.unknowns[i]) > least_move)
        shown.push_back(solution.rates[i]);
    }
    if (shown.size() == doubts.size()) {
      solution.factors = factors_of(fit.unknowns);
      break;
    }
    solution.rates = std::move(shown);
  }
  return solution;
}

void add_residuals(const ReadingModel& model, const ByRate& factors, int setup,
                   std::vector<Residuals>& into) {
  const std::vector<double> after = model.errors(factors);
  const std::vector<double> before = model.errors({});
  std::vector<std::string> order;
  std::map<std::string, std::pair<std::vector<double>, std::vector<double>>> errors;
  for (std::size_t i = 0; i < after.size(); ++i) {
    const auto [series, is_new] = errors.try_emplace(series_of(model.readings()[i]));
    if (is_new) order.push_back(series->first);
    series->second.first.push_back(std::abs(std::expm1(after[i])));
    series->second.second.push_back(std::abs(std::expm1(before[i])));
  }
  for (const std::string& what : order) {
    const auto& [fitted, catalog] = errors[what];
    into.push_back({what, setup, static_cast<int>(fitted.size()), rounded(lower_median(fitted)),
                    rounded(std::ranges::max(fitted)), rounded(lower_median(catalog))});
  }
}

/// A collective whose log lists no GPUs ran on all of the cluster's.
std::vector<Reading> readings_of(const Profile& profile, int setup, const Cluster& cluster) {
  std::vector<Reading> readings;
  for (Reading reading : profile.readings) {
    if (reading.setup != setup) continue;
    if (reading.probe == Probe::collective && reading.gpus.empty()) {
      if (!cluster.gpus_per_node.stated()) continue;
      reading.gpus.resize(*cluster.gpus_per_node);
      std::iota(reading.gpus.begin(), reading.gpus.end(), 0);
      reading.nodes = *cluster.nodes;
    }
    readings.push_back(std::move(reading));
  }
  return readings;
}

/// Of the host's memory only the best counts.
std::vector<Reading> fitted_readings(const std::vector<Reading>& all, const Cluster& cluster) {
  std::vector<Reading> readings = typical(all);
  std::erase_if(readings,
                [](const Reading& reading) { return reading.probe == Probe::host_memory; });
  if (const BytesPerSecond speed = host_memory_speed(cluster, all); speed > BytesPerSecond{})
    readings.push_back({.probe = Probe::host_memory, .bytes = gib, .time = gib / speed});
  return readings;
}

void add_setup(FittedProfile& fitted, Cluster on, const std::vector<Reading>& all,
               const Parameters& parameters) {
  const std::vector<Reading> readings = fitted_readings(all, on);
  Cluster machine = on;
  if (!on.gpu.stated()) machine.gpu = std::vector{stand_in()};
  if (!on.gpu.stated()) machine.nvlink = Nvlink{};
  std::size_t gpus = machine.gpu->size();
  if (on.pcie.stated()) gpus = std::max(gpus, on.pcie->size());
  for (const Reading& reading : readings) {
    if (!reading.gpus.empty())
      gpus = std::max<std::size_t>(gpus, std::ranges::max(reading.gpus) + 1);
  }
  machine.gpus_per_node.assume(static_cast<int>(gpus));

  const ReadingModel model(machine, readings, !on.gpu.stated(), parameters);
  const Solution solution = solve(model);
  MeasuredSetup setup{.on = std::move(on), .curves = curves_of(readings)};
  ByRate catalog;
  for (const Rate rate : solution.rates) {
    setup.rates[rate] = rounded(model.value(rate, solution.factors));
    if (setup.on.gpu.stated()) catalog[rate] = rounded(model.value(rate, {}));
  }
  add_residuals(model, solution.factors, static_cast<int>(fitted.catalog.size()), fitted.residuals);
  fitted.catalog.push_back(catalog);
  fitted.measured.setups.push_back(std::move(setup));
}

void add_notes(FittedProfile& fitted) {
  const MeasuredSetup& setup = fitted.measured.setups.front();
  const auto beats = [&](Rate rate) {
    const double catalog = fitted.catalog.front()[rate];
    return catalog > 0 && setup.rates[rate] > 1.4 * catalog;
  };
  if (beats(Rate::pcie) || beats(Rate::nvlink) || beats(Rate::network)) {
    fitted.notes.emplace_back(
        "A link was measured faster than the cluster's description allows. Check cluster.pcie, "
        "cluster.nvlink and cluster.network, and that the logs are of one machine.");
  }
  const auto lags = [&](Rate rate) {
    return setup.rates[rate] > 0 && setup.rates[rate] < fitted.catalog.front()[rate] / 3;
  };
  if (std::ranges::any_of(std::array{Rate::pcie, Rate::pcie_duplex, Rate::pcie_staged,
                                     Rate::host_relay, Rate::nvlink, Rate::network},
                          lags)) {
    fitted.notes.emplace_back(
        "A link was measured at under a third of what such hardware usually gives. On that "
        "machine, `stepsim doctor` looks for the cause, such as a narrow slot.");
  }
  if (fitted.measured.slow) {
    fitted.notes.push_back(fmt::format("{} runs at {:.0f}% of the others' speed.",
                                       fitted.measured.slow->name, 100 * *fitted.cluster.slow_gpu));
  }
  const bool unplaced = std::ranges::any_of(fitted.profile.readings, [](const Reading& reading) {
    return reading.probe == Probe::collective && reading.gpus.empty();
  });
  if (unplaced && !fitted.cluster.gpus_per_node.stated()) {
    fitted.notes.emplace_back(
        "A log of nccl-tests does not say where it ran, so its times are kept but not used. Add "
        "--gpus and --nodes.");
  }
}

}  // namespace

FittedProfile fit_profile(Profile profile, const Parameters& parameters) {
  FittedProfile fitted{.profile = std::move(profile)};
  const Profile& found = fitted.profile;
  fitted.cluster = found.cluster;
  fitted.measured.slow = infer_slow_gpu(fitted.cluster, found);
  const int setups = std::max(1, static_cast<int>(found.setups.size()));
  for (int index = 0; index < setups; ++index) {
    Cluster on =
        found.setups.empty() ? fitted.cluster : overlaid(fitted.cluster, found.setups[index]);
    const std::vector<Reading> readings = readings_of(found, index, on);
    infer_hardware(on, readings, parameters);
    if (setups == 1) fitted.cluster = on;
    add_setup(fitted, std::move(on), readings, parameters);
  }
  const std::vector<std::string> stated = stated_keys(found.cluster);
  for (std::string& key : stated_keys(fitted.cluster)) {
    if (std::ranges::count(stated, key) == 0) fitted.inferred.push_back(std::move(key));
  }
  add_notes(fitted);
  return fitted;
}

}  // namespace stepsim::calibrate
