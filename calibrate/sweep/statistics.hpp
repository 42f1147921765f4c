#pragma once

#include <vector>

namespace stepsim::calibrate {

/// Of an even count, the mean of the middle two.
[[nodiscard]] double median_of(std::vector<double> samples);

/// The standard deviation over the median; zero for one sample.
[[nodiscard]] double spread_of(const std::vector<double>& samples);

/// Whether there are five samples, and the standard error of their median is under 0.5%. That
/// error is 1.25 spread / sqrt(count) for normal noise.
[[nodiscard]] bool is_stable(const std::vector<double>& samples);

}  // namespace stepsim::calibrate
