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

  /// The factor on `time`, which the model gives for `bytes`.
  [[nodiscard]] double at(Bytes bytes, Seconds time) const;

 private:
  struct Knot {
    double log_bytes = 0;
    double log_factor = 0;
  };
  [[nodiscard]] double log_factor(double log_bytes) const;

  std::vector<Knot> knots_;
  double unpaired_steps_ = 1;
  Seconds floor_;
};

}  // namespace stepsim::sim
