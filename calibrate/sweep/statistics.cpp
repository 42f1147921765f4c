#include "calibrate/sweep/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace stepsim::calibrate {

double median_of(std::vector<double> samples) {
  std::ranges::sort(samples);
  return (samples.at(samples.size() / 2) + samples[(samples.size() - 1) / 2]) / 2;
}

double spread_of(const std::vector<double>& samples) {
  if (samples.size() < 2) return 0;
  const auto count = static_cast<double>(samples.size());
  const double mean = std::accumulate(samples.begin(), samples.end(), 0.0) / count;
  double squares = 0;
  for (const double sample : samples) squares += (sample - mean) * (sample - mean);
  return std::sqrt(squares / (count - 1)) / median_of(samples);
}

bool is_stable(const std::vector<double>& samples) {
  return samples.size() >= 5 && 1.25 * spread_of(samples) / std::sqrt(samples.size()) < 0.005;
}

}  // namespace stepsim::calibrate
