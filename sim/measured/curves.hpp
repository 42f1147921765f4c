#pragma once

#include <vector>

#include "core/link_parameters.hpp"
#include "sim/collectives/rings.hpp"

namespace stepsim::sim {

/// What measured times say of a collective beyond latencies and bandwidths, such as a size at which
/// NCCL chooses badly: the measured time over the model's, by size.
///
/// A curve of the same collective on the same GPUs counts in full. One of another collective, or
/// of another number of GPUs over the same kinds of link, counts in part.
class CurveCorrection {
 public:
  /// Corrects nothing.
  CurveCorrection() = default;

  /// `cluster` has measured rates, and `parameters` are calibrated by them.
  CurveCorrection(const Cluster& cluster, const LocalGroup& local, CollectiveOp op,
                  const LinkParameters& parameters);

  /// The factor on the model's time.
  [[nodiscard]] double at(Bytes bytes) const;

 private:
  struct Knot {
    double log_bytes = 0;
    double log_factor = 0;
  };
  std::vector<Knot> knots_;
};

}  // namespace stepsim::sim
