#pragma once

#include <algorithm>

#include "core/units.hpp"

namespace stepsim::sim {

/// Kernels in a row, as one value. The host launches them in order, and the GPU runs each once it
/// is launched and the one before has ended. Started by the host at time h, on a GPU that is free
/// at time g, the run ends at exactly
///
///     max(g + gpu, h + lead)
///
/// so a launch-bound layer needs no task for each kernel. Runs join with `+=`.
struct Run {
  Seconds host;
  Seconds gpu;
  Seconds lead;            ///< From the first launch to the last kernel's end, on an idle GPU.
  Seconds launch_in_lead;  ///< The part of `lead` that a faster GPU would not shorten.
  Seconds exchange;  ///< The part of `gpu` that is collectives among the GPUs that split a layer.
  Bytes growth;      ///< Of allocated memory, from start to end.
  Bytes peak;        ///< Above the start.
  bool waits_for_gpu = false;

  [[nodiscard]] static Run kernel(Seconds launch, Seconds duration) {
    return {.host = launch, .gpu = duration, .lead = launch + duration, .launch_in_lead = launch};
  }
  [[nodiscard]] static Run python(Seconds time) { return kernel(time, Seconds{}); }

  /// `count` kernels that take `launch` and `duration` each.
  [[nodiscard]] static Run kernels(double count, Seconds launch, Seconds duration) {
    if (count <= 0) return {};
    const Seconds launching = launch > duration ? count * launch : launch;
    return {.host = count * launch,
            .gpu = count * duration,
            .lead = launching + (launch > duration ? duration : count * duration),
            .launch_in_lead = launching};
  }

  /// Allocates `growth` (or frees, if negative), having held `peak` on the way.
  [[nodiscard]] static Run memory(Bytes growth, Bytes peak = {}) {
    return {.growth = growth, .peak = std::max({growth, peak, Bytes{}})};
  }

  /// The host reads a result, so it stands still until the GPU has caught up.
  void wait_for_gpu() {
    host = lead;
    waits_for_gpu = true;
  }

  Run& operator+=(const Run& next) {
    lead += next.gpu;
    if (host + next.lead > lead) {
      lead = host + next.lead;
      launch_in_lead = host + next.launch_in_lead;
    }
    host += next.host;
    gpu += next.gpu;
    exchange += next.exchange;
    peak = std::max(peak, growth + next.peak);
    growth += next.growth;
    waits_for_gpu |= next.waits_for_gpu;
    return *this;
  }
};

}  // namespace stepsim::sim
