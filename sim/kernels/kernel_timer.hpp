#pragma once

#include <span>

#include "core/compute_parameters.hpp"
#include "core/gpu.hpp"
#include "core/training.hpp"
#include "sim/kernels/gpu_rates.hpp"
#include "sim/kernels/run.hpp"
#include "workload/workload.hpp"

namespace stepsim::sim {

enum class Phase { forward, recompute, backward };

/// What of a job changes the speed of a given operator.
struct KernelSettings {
  Watts power_limit;
  Attention attention = Attention::sdpa;
  bool tf32 = false;  ///< For matrix products. cuDNN's convolutions use it in any case.
  bool bf16 = false;  ///< Emulated before Ampere.
  bool python_autograd = false;
  bool transformer_engine = false;
  bool pads_matrices = false;
  int ranks = 1;     ///< That wait for each other, and so for the slowest.
  double speed = 1;  ///< Of this GPU, as a share of a healthy one's.
};

/// Times operators on one kind of GPU: a roofline over sustained rates, with the start-up and last
/// wave of tiled kernels, the L2 cache, and the host's cost of each launch.
/// It leaves out which tile cuBLAS picks, so single shapes can be 20% off while layers are not.
class KernelTimer {
 public:
  KernelTimer(const Gpu& gpu, const KernelSettings& settings, const ComputeParameters& parameters);

  [[nodiscard]] Seconds duration(const workload::Operator& op, Phase phase) const;
  [[nodiscard]] Run run(std::span<const workload::Operator> operators, int module_calls,
                        Phase phase) const;

  /// `kernels` elementwise kernels that move `traffic` in all: casts, copies, optimizers.
  [[nodiscard]] Run elementwise(Bytes traffic, double kernels = 1) const;

  /// Host work that takes a usual server `microseconds`.
  [[nodiscard]] Run python(double microseconds) const {
    return Run::python(microseconds * host_tick_);
  }

  [[nodiscard]] const Gpu& gpu() const { return *gpu_; }
  [[nodiscard]] const KernelSettings& settings() const { return settings_; }

 private:
  [[nodiscard]] FlopsPerSecond matrix_rate(workload::DType type, bool tf32) const;
  [[nodiscard]] FlopsPerSecond per_cycle(double flops) const;
  [[nodiscard]] Seconds memory_time(Bytes traffic, double share) const;
  [[nodiscard]] Seconds tiled_time(const workload::Operator& op, FlopsPerSecond rate) const;
  [[nodiscard]] Seconds gemm_time(const workload::Operator& op) const;
  [[nodiscard]] Seconds convolution_time(const workload::Operator& op) const;
  [[nodiscard]] Seconds attention_time(const workload::Operator& op, Phase phase) const;
  [[nodiscard]] Seconds work_time(const workload::Operator& op, Phase phase) const;
  [[nodiscard]] Seconds launch_time(const workload::Operator& op, Phase phase) const;

  const Gpu* gpu_;
  const ComputeParameters* parameters_;
  KernelSettings settings_;
  GpuRates rates_;
  double gpu_slowness_;
  Seconds host_tick_;
};

/// The expected largest of `count` standard normal draws.
[[nodiscard]] double expected_maximum(double count);

}  // namespace stepsim::sim
