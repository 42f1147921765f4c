#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/cluster.hpp"
#include "core/names.hpp"
#include "core/scenario.hpp"
#include "core/units.hpp"

namespace stepsim {

struct Parameters;

/// A physical property of a machine. Users keep these in files, so a name, its unit and its meaning
/// (docs/profiles.md) never change. A figure may depend on earlier ones, but not on later ones.
enum class Rate : char {
  fp16,
  bf16,
  fp32,
  tf32,
  fp8,
  shallow_product,
  small_product,
  gpu_memory,
  launch,
  pcie,
  pcie_duplex,
  pcie_staged,
  host_relay,
  socket_link,
  pageable,
  copy_latency,
  pcie_hop,
  nvlink,
  nvlink_kernels,
  nvswitch_reduce,
  nvlink_hop,
  collective_start,
  network,
  tcp_process,
  network_hop,
  host_memory,
  cpu_adam_core,
  cpu_adam
};
template <>
inline constexpr auto names<Rate> =
    spell("fp16_tflops", "bf16_tflops", "fp32_tflops", "tf32_tflops", "fp8_tflops",
          "shallow_product_efficiency", "small_product_efficiency", "gpu_memory_gbps", "launch_us",
          "pcie_gbps", "pcie_duplex_gbps", "pcie_staged_gbps", "host_relay_gbps",
          "socket_link_gbps", "pageable_gbps", "copy_latency_us", "pcie_hop_us", "nvlink_gbps",
          "nvlink_kernels_gbps", "nvswitch_reduce_gbps", "nvlink_hop_us", "collective_start_us",
          "network_gbps", "tcp_process_gbps", "network_hop_us", "host_memory_gbps",
          "cpu_adam_core_gbps", "cpu_adam_gbps");
inline constexpr std::size_t rate_count = names<Rate>.size();

/// A number for each Rate.
struct ByRate {
  std::array<double, rate_count> values{};
  double& operator[](Rate rate) { return values[static_cast<std::size_t>(rate)]; }
  double operator[](Rate rate) const { return values[static_cast<std::size_t>(rate)]; }
};

/// The times of one collective on the first GPUs of some nodes.
struct CollectiveCurve {
  struct Point {
    Bytes bytes;
    Seconds time;
  };
  CollectiveOp op = CollectiveOp::all_reduce;
  int gpus_per_node = 1;
  int nodes = 1;
  std::vector<Point> points;  ///< By rising size, which is above zero. Never empty.
};

/// What was measured with the hardware in one state.
struct MeasuredSetup {
  Cluster on;    ///< Only what was known is stated.
  ByRate rates;  ///< In the units of their names; zero where not measured.
  std::vector<CollectiveCurve> curves;
};

/// The GPU that `cluster.slow_gpu` stands for.
struct SlowGpu {
  int node = 0;
  int gpu = 0;
  std::string name;  ///< "GPU 3 of node-b"
};

/// What a profile gives a cluster. Each figure holds only while the hardware that it was measured
/// on is still the cluster's, so a what-if needs no editing of it.
struct MeasuredRates {
  /// At least one. There are more where a machine was measured with P2P on and off, say.
  std::vector<MeasuredSetup> setups;
  std::optional<SlowGpu> slow;

  /// Not stored. Where set, the figures are held against these constants, and whatever a
  /// simulation's own differ by acts on top of them.
  std::shared_ptr<const Parameters> usual;
};

}  // namespace stepsim
