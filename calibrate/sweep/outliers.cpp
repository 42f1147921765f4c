#include "calibrate/sweep/outliers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "calibrate/sweep/statistics.hpp"
#include "calibrate/sweep/wording.hpp"

namespace stepsim::calibrate {
namespace {

constexpr int whole_node = -1;

/// Shorter work shows latency, which is noisy and matters little.
bool is_telling(const Reading& reading) {
  return !reading.overlapped && (reading.probe == Probe::matmul || reading.bytes >= mib);
}

int gpu_of(const Reading& reading) {
  return reading.gpus.size() == 1 && reading.nodes == 1 ? reading.gpus[0] : whole_node;
}

/// Equal for the same work on another GPU or node.
auto work_of(const Reading& reading) {
  return std::tuple(reading.probe, reading.variant, reading.nodes, reading.threads,
                    reading.bytes.value(), reading.shape.rows, reading.shape.columns,
                    reading.shape.depth,
                    gpu_of(reading) == whole_node ? reading.gpus : std::vector<int>());
}

void add_slow_ones(const Profile& profile, std::vector<std::string>& sentences) {
  std::map<decltype(work_of(Reading{})), std::vector<const Reading*>> alike;
  for (const Reading& reading : profile.readings) {
    if (is_telling(reading)) alike[work_of(reading)].push_back(&reading);
  }
  std::map<std::tuple<int, int, Probe, bool>, std::vector<double>> ratios;
  for (auto& [work, readings] : alike) {
    if (readings.size() < 2) continue;
    std::ranges::sort(readings, {}, [](const Reading* reading) { return reading->time.value(); });
    const Seconds usual = readings[(readings.size() - 1) / 2]->time;  // Of two, the quicker.
    for (const Reading* const reading : readings) {
      ratios[{reading->node, gpu_of(*reading), reading->probe, reading->nodes > 1}].push_back(
          reading->time / usual);
    }
  }
  for (const auto& [who, values] : ratios) {
    const auto [node, gpu, probe, across_nodes] = who;
    const double ratio = median_of(values);
    // These two only repeat what GPU memory copies show.
    if (probe == Probe::elementwise || probe == Probe::gpu_adam) continue;
    if (ratio < (probe == Probe::matmul || probe == Probe::gpu_memory ? 1.1 : 1.3)) continue;
    const std::string name = gpu == whole_node ? "this node" : fmt::format("GPU {}", gpu);
    sentences.push_back(said_of(
        profile, node,
        fmt::format("{} is slow: it takes {:.0f}% longer than the others at {}{}.", name,
                    100 * (ratio - 1), topic_of(probe), across_nodes ? " with node 0" : "")));
  }
}

void add_unsteady_ones(const Profile& profile, std::vector<std::string>& sentences) {
  std::map<Probe, std::vector<double>> spreads;
  for (const Reading& reading : profile.readings) {
    if (is_telling(reading)) spreads[reading.probe].push_back(reading.spread);
  }
  for (const auto& [probe, values] : spreads) {
    if (median_of(values) < 0.1) continue;
    sentences.push_back(
        fmt::format("The times of {} varied by {:.0f}%: something else may have been running.",
                    topic_of(probe), 100 * median_of(values)));
  }
}

void add_weak_kernel(const Profile& profile, std::vector<std::string>& sentences) {
  std::map<std::string, std::vector<double>> times;
  for (const Reading& reading : profile.readings) {
    if (reading.probe == Probe::gpu_memory) times[reading.variant].push_back(reading.time.value());
  }
  if (!times.contains("kernel")) return;
  double ratio = 1;
  for (const auto& [variant, values] : times) {
    ratio = std::max(ratio, median_of(times.at("kernel")) / median_of(values));
  }
  if (ratio <= 1.05) return;
  sentences.push_back(fmt::format(
      "Our copy kernel takes {:.0f}% longer than the best other way to copy GPU memory, so the "
      "rates of elementwise kernels and Adam may be too low.",
      100 * (ratio - 1)));
}

}  // namespace

std::vector<std::string> outliers(const Profile& profile) {
  std::vector<std::string> sentences;
  add_slow_ones(profile, sentences);
  add_unsteady_ones(profile, sentences);
  add_weak_kernel(profile, sentences);
  return sentences;
}

}  // namespace stepsim::calibrate
