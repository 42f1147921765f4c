#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/measured_rates.hpp"
#include "core/profile.hpp"

namespace stepsim::calibrate {

/// From this size on, the time of a copy is that of its bytes.
inline constexpr Bytes large_copy = 8 * mib;

/// Of an even count, the lower of the middle two. `values` is not empty.
[[nodiscard]] double lower_median(std::vector<double> values);

/// To four digits, which is more than any probe can tell.
[[nodiscard]] double rounded(double value);

[[nodiscard]] inline BytesPerSecond rate_of(const Reading& reading) {
  return reading.bytes / reading.time;
}
[[nodiscard]] std::optional<CollectiveOp> op_of(const Reading& reading);
[[nodiscard]] std::optional<Rate> matrix_type_of(const Reading& reading);
[[nodiscard]] bool is_host_copy(const Reading& reading);

/// One reading for each piece of work: its usual time over repeats and nodes, and for a kernel over
/// the GPUs too. Of collectives on as many GPUs, only those on the lowest-numbered are kept, as a
/// job takes those. Work that ran beside other work is left out. The result is sorted by size last.
[[nodiscard]] std::vector<Reading> typical(std::span<const Reading> readings);

/// Of `typical` readings. A time far above that of a larger size is left out as a hiccup.
[[nodiscard]] std::vector<CollectiveCurve> curves_of(std::span<const Reading> readings);

/// Like readings share it: "bf16 matrix products", "all_reduce on 2 nodes of 8 GPUs".
[[nodiscard]] std::string series_of(const Reading& reading);

}  // namespace stepsim::calibrate
