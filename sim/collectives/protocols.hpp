#pragma once

#include <array>

#include "core/gpu.hpp"
#include "core/units.hpp"

/// NCCL's own figures, from src/graph/tuning.cc.
namespace stepsim::sim::nccl {

/// LL pairs each word with a flag, LL128 each 120 bytes; Simple sends plain data, and then fences.
enum class ProtocolKind : char { ll, ll128, simple };

/// Microseconds.
struct Latencies {
  double start;
  double nvlink_hop;
  double pcie_hop;
  double network_hop;
};

struct Protocol {
  ProtocolKind kind;
  Latencies ring;
  Latencies tree;
  double ring_efficiency;  ///< Payload over what the links could carry.
  double tree_efficiency;
};

inline constexpr auto protocols = std::to_array<Protocol>({
    {ProtocolKind::ll, {6.6, 0.6, 1.0, 2.7}, {6.8, 0.6, 1.0, 5.0}, 0.5, 1 / 3.8},
    {ProtocolKind::ll128, {14, 1.9, 2.5, 4.0}, {14, 1.25, 1.9, 8.5}, 0.92, 0.92 * 0.92},
    {ProtocolKind::simple, {8.4, 3.4, 5.7, 14}, {8.4, 4.0, 4.0, 14}, 1, 0.92},
});

inline constexpr double nvls_latency = 25;

/// Of NVLS, relative to Hopper's.
constexpr double nvls_efficiency(Architecture architecture) {
  return architecture < Architecture::blackwell ? 1 : 0.74 / 0.85;
}

/// What the proxy thread spends on posting one message.
inline constexpr double network_post = 1;

/// The most bus bandwidth that LL's kernels reach.
constexpr BytesPerSecond ll_ceiling(Architecture architecture) {
  if (architecture < Architecture::ampere) return 39 * gigabyte_per_second;
  if (architecture < Architecture::hopper) return 87.7 * gigabyte_per_second;
  return (architecture == Architecture::hopper ? 141 : 282) * gigabyte_per_second;
}

}  // namespace stepsim::sim::nccl
