#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "core/result.hpp"
#include "core/units.hpp"

namespace stepsim::topology {

/// Something of one node that flows share: one direction of a link, a root complex, a socket's
/// memory, a NIC, the disks.
struct Link {
  BytesPerSecond capacity;
  Cause cause = Cause::pcie;  ///< What a wait for it is reported as.
};

/// A flow puts `weight` bytes on `link` for each byte of its payload.
struct Load {
  int link = 0;
  double weight = 1;
};

struct Path {
  std::vector<Load> loads;  ///< Each link at most once.
  Seconds latency;
};

/// A sum of transfers, by link.
class Traffic {
 public:
  explicit Traffic(std::size_t links) : weights_(links) {}

  void add(int link, double weight) { weights_[link] += weight; }

  /// The links that carry anything, in order.
  [[nodiscard]] std::vector<Load> loads() const;

 private:
  std::vector<double> weights_;
};

/// The link that a flow fills first, and the flow's rate then.
struct Bottleneck {
  int link = 0;
  BytesPerSecond rate;
};

[[nodiscard]] Bottleneck bottleneck(std::span<const Load> loads, std::span<const Link> links);

/// Shortens the loads of a flow that all GPUs take part in: of each class of like links
/// (Machine::link_representatives) only the heaviest load is kept, on the representative.
[[nodiscard]] std::vector<Load> fold(std::span<const Load> loads,
                                     std::span<const int> link_representatives);

}  // namespace stepsim::topology
