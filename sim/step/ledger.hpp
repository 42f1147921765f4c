#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "core/units.hpp"

namespace stepsim::sim {

enum class Held { activations, gradients, buffers };

/// What a rank's memory holds at its peak. Its kernels run in the order of their launch, so that
/// moment is known without the timeline.
class Ledger {
 public:
  /// `peak` is above the level before, and at least `growth`.
  void add(Held kind, Bytes growth, Bytes peak) {
    const auto index = static_cast<std::size_t>(kind);
    if (level_ + peak > peak_) {
      peak_ = level_ + peak;
      at_peak_ = held_;
      at_peak_[index] += peak;
    }
    level_ += growth;
    held_[index] += growth;
  }

  [[nodiscard]] Bytes at_peak(Held kind) const {
    return std::max(Bytes{}, at_peak_[static_cast<std::size_t>(kind)]);
  }

 private:
  std::array<Bytes, 3> held_{};
  std::array<Bytes, 3> at_peak_{};
  Bytes level_;
  Bytes peak_;
};

}  // namespace stepsim::sim
