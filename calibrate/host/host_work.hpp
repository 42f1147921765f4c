#pragma once

#include <functional>
#include <string>

#include "core/units.hpp"

namespace stepsim::calibrate {

/// Work whose data is in place. Does it so many times, and gives the time of them all.
using HostWork = std::function<Seconds(int repeats)>;

/// In these two, `moved` counts reads and writes. Each thread has its own arrays, and is the first
/// to touch them, which spreads them over the sockets.
[[nodiscard]] HostWork memory_copy(Bytes moved, int threads);
[[nodiscard]] HostWork cpu_adam(Bytes moved, int threads);

enum class DiskWay { read, write };

/// Passes over a file of `size` in `folder`, around the page cache (O_DIRECT), with 32 MiB in
/// flight. The file has no name, so nothing is left even after a kill. Throws std::system_error.
[[nodiscard]] HostWork disk_transfer(const std::string& folder, Bytes size, DiskWay way);

}  // namespace stepsim::calibrate
