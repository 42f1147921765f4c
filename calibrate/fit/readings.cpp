#include "calibrate/fit/readings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>

namespace stepsim::calibrate {
namespace {

template <class Enum>
std::optional<Enum> named(std::span<const std::string_view> choices, std::string_view name) {
  const auto found = std::ranges::find(choices, name);
  if (found == choices.end()) return {};
  return static_cast<Enum>(found - choices.begin());
}

auto work_of(const Reading& reading) {
  const bool kernel = reading.probe <= Probe::launch;
  return std::tuple{reading.probe,        reading.variant,
                    reading.nodes,        kernel ? std::vector<int>{} : reading.gpus,
                    reading.threads,      reading.shape.rows,
                    reading.shape.depth,  reading.shape.columns,
                    reading.bytes.value()};
}

/// The mean of the times near the median: neither a slow GPU nor the luck of one repeat decides.
double usual_time(const std::vector<double>& times) {
  constexpr double near = 0.08;
  const double median = lower_median(times);
  double sum = 0;
  int count = 0;
  for (const double time : times) {
    if (std::abs(time / median - 1) > near) continue;
    sum += time;
    ++count;
  }
  return sum / count;
}

}  // namespace

double lower_median(std::vector<double> values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

double rounded(double value) {
  if (value <= 0) return 0;
  const double digits = 3 - std::floor(std::log10(value));
  const double unit = std::pow(10, std::abs(digits));
  return digits > 0 ? std::round(value * unit) / unit : std::round(value / unit) * unit;
}

std::optional<CollectiveOp> op_of(const Reading& reading) {
  if (reading.probe != Probe::collective) return {};
  return named<CollectiveOp>(names<CollectiveOp>, reading.variant);
}

std::optional<Rate> matrix_type_of(const Reading& reading) {
  if (reading.probe != Probe::matmul) return {};
  return named<Rate>(spell("fp16", "bf16", "fp32", "tf32", "fp8"), reading.variant);
}

bool is_host_copy(const Reading& reading) {
  return reading.probe == Probe::host_to_device || reading.probe == Probe::device_to_host;
}

std::vector<Reading> typical(std::span<const Reading> readings) {
  std::map<std::pair<int, std::size_t>, std::vector<int>> lowest;
  for (const Reading& reading : readings) {
    if (reading.probe != Probe::collective) continue;
    std::vector<int>& gpus = lowest[{reading.nodes, reading.gpus.size()}];
    if (gpus.empty() || reading.gpus < gpus) gpus = reading.gpus;
  }
  std::map<decltype(work_of({})), std::pair<const Reading*, std::vector<double>>> repeats;
  for (const Reading& reading : readings) {
    if (reading.overlapped || !(reading.time > Seconds{})) continue;
    if (reading.probe == Probe::collective &&
        reading.gpus != lowest[{reading.nodes, reading.gpus.size()}]) {
      continue;
    }
    auto& [last, times] = repeats[work_of(reading)];
    last = &reading;
    times.push_back(reading.time.value());
  }
  std::vector<Reading> result;
  result.reserve(repeats.size());
  for (const auto& [work, found] : repeats) {
    result.push_back(*found.first);
    result.back().time = Seconds{usual_time(found.second)};
  }
  return result;
}

std::vector<CollectiveCurve> curves_of(std::span<const Reading> readings) {
  constexpr double hiccup = 1.5;
  std::vector<CollectiveCurve> curves;
  for (const Reading& reading : readings) {
    const std::optional<CollectiveOp> op = op_of(reading);
    const int gpus = static_cast<int>(reading.gpus.size());
    if (!op || gpus * reading.nodes < 2 || reading.bytes < Bytes{1}) continue;
    if (curves.empty() || curves.back().op != *op || curves.back().gpus_per_node != gpus ||
        curves.back().nodes != reading.nodes) {
      curves.push_back({*op, gpus, reading.nodes, {}});
    }
    std::vector<CollectiveCurve::Point>& points = curves.back().points;
    if (!points.empty() && points.back().bytes >= reading.bytes) continue;
    if (!points.empty() && points.back().time > hiccup * reading.time) points.pop_back();
    points.push_back({reading.bytes, reading.time});
  }
  return curves;
}

std::string series_of(const Reading& reading) {
  const std::size_t gpus = reading.gpus.size();
  switch (reading.probe) {
    case Probe::matmul:
      return reading.variant + " matrix products";
    case Probe::gpu_memory:
    case Probe::elementwise:
    case Probe::gpu_adam:
      return "GPU memory";
    case Probe::launch:
      return "kernel launches";
    case Probe::host_to_device:
    case Probe::device_to_host:
      return reading.variant + " copies with the host" + (gpus > 1 ? ", all at once" : "");
    case Probe::peer_copy:
      return "copies between GPUs, " + reading.variant;
    case Probe::collective:
      if (reading.nodes == 1) return fmt::format("{} on {} GPUs", reading.variant, gpus);
      return fmt::format("{} on {} nodes of {} GPU{}", reading.variant, reading.nodes, gpus,
                         gpus == 1 ? "" : "s");
    case Probe::host_memory:
      return "host memory";
    case Probe::cpu_adam:
      return "Adam on the CPU";
    case Probe::disk:
      return "disk";
    case Probe::tcp:
      return "TCP";
  }
  return {};
}

}  // namespace stepsim::calibrate
