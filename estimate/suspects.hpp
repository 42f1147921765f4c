#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/observation.hpp"

namespace stepsim::estimate {

/// The rate at which a link would have to carry the step's traffic to make it longer by `gap`.
/// Nothing where no working link is that slow.
[[nodiscard]] std::optional<BytesPerSecond> implied_rate(const Result& predicted, Cause link,
                                                         Seconds gap);

/// Whether the GPUs mostly wait for the CPU, so that neither they nor their links set the pace.
[[nodiscard]] bool is_host_bound(const Result& result);

/// Whether `ratio` is near a `count` above 1, such as that of the GPUs.
[[nodiscard]] bool is_about(double ratio, double count);

/// What to check when a real run's figure is `ratio` times that of `predicted`, and no plausible
/// input accounts for it. A link or a misread figure is named only if it could explain the size of
/// the gap. These are suspicions, not findings.
[[nodiscard]] std::vector<std::string> suspects(const Result& predicted, Figure figure,
                                                double ratio);

}  // namespace stepsim::estimate
