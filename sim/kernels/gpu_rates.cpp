#include "sim/kernels/gpu_rates.hpp"

#include <algorithm>
#include <cmath>

namespace stepsim::sim {
namespace {

/// The share of its rated power that a busy card draws whatever its clock: memory, fans, leakage.
constexpr double idle_power = 0.25;

/// Volta, Turing and the A100 have 64 fp32 lanes a SM. The others have 128, and from Ampere on
/// half of those are shared with integer work.
bool has_narrow_sms(const Gpu& gpu) {
  const bool hbm = gpu.memory_kind == MemoryKind::hbm;
  return gpu.architecture == Architecture::volta || gpu.architecture == Architecture::turing ||
         (hbm && gpu.architecture <= Architecture::ampere);
}

/// The 16-bit TFLOP/s for each watt up to which a card holds its peak. With the exponent below,
/// these follow the cards of the catalog that have a measured rate.
double affordable_tflops_per_watt(const Gpu& gpu) {
  const bool hbm = gpu.memory_kind == MemoryKind::hbm;
  switch (gpu.architecture) {
    case Architecture::pascal:
    case Architecture::volta:
    case Architecture::turing:
      return 0.22;
    case Architecture::ampere:
      return hbm ? 0.56 : 0.27;
    case Architecture::ada:
      return 0.52;
    case Architecture::hopper:
      return 0.95;
    case Architecture::blackwell:
      return hbm ? 1.25 : 0.58;
  }
  return 0;
}

FlopsPerSecond microbenchmark_rate(const Gpu& gpu) {
  if (gpu.measured_fp16.value() > 0) return gpu.measured_fp16;
  const double tflops_per_watt = gpu.fp16.value() / 1e12 / gpu.power.value();
  return gpu.fp16 *
         std::min(1.0, std::pow(affordable_tflops_per_watt(gpu) / tflops_per_watt, 0.65));
}

double training_share(const Gpu& gpu, const ComputeParameters& parameters) {
  if (gpu.architecture < Architecture::ampere) return parameters.gemm_share_volta;
  if (gpu.memory_kind != MemoryKind::hbm) return parameters.gemm_share_ampere;
  if (gpu.architecture == Architecture::blackwell)
    return parameters.gemm_share_hopper * parameters.gemm_share_blackwell;
  return gpu.architecture == Architecture::ampere ? parameters.gemm_share_a100
                                                  : parameters.gemm_share_hopper;
}

BytesPerSecond memory_speed(const Gpu& gpu) {
  if (gpu.measured_memory_speed.value() > 0) return gpu.measured_memory_speed;
  // The medians of the catalog's measured cards.
  return gpu.memory_speed * (gpu.memory_kind == MemoryKind::gddr       ? 0.89
                             : gpu.memory_kind == MemoryKind::gddr_ecc ? 0.83
                                                                       : 0.87);
}

}  // namespace

GpuRates sustained_rates(const Gpu& gpu, Watts power_limit, const ComputeParameters& parameters) {
  // Down to the knee a lower limit lowers the voltage too, and costs little. Below it the voltage
  // is at its floor, so the clock falls in step with the power, and slows even memory-bound
  // kernels.
  const double power = std::min(1.0, power_limit / gpu.power);
  const double starved =
      std::clamp((power - idle_power) / (parameters.power_knee - idle_power), 0.05, 1.0);
  const double clock =
      starved * std::pow(std::max(power, parameters.power_knee), parameters.power_exponent);
  const bool narrow = has_narrow_sms(gpu);
  const bool has_tensor_cores = gpu.architecture > Architecture::pascal && gpu.fp16.value() > 0;
  const double tensor_share = has_tensor_cores ? microbenchmark_rate(gpu) / gpu.fp16 : 1;
  // A card so starved that its tensor cores run under 0.65 of peak slows its other work too.
  const double plain_clock = clock * std::min(1.0, tensor_share / 0.65);
  const bool shared_lanes = !narrow && gpu.architecture >= Architecture::ampere;

  GpuRates rates{.memory = memory_speed(gpu) * starved,
                 .sm_cycles_per_second = plain_clock * gpu.fp32.value() / (narrow ? 128 : 256)};
  rates.fp32 =
      gpu.fp32 * plain_clock * (shared_lanes ? parameters.dual_fp32_share : parameters.fp32_share);
  const double share = clock * tensor_share * training_share(gpu, parameters);
  rates.tf32 = std::max(rates.fp32, gpu.tf32 * share * parameters.tf32_share);
  rates.half = has_tensor_cores ? gpu.fp16 * share : rates.fp32;
  rates.fp8 = std::max(rates.half, gpu.fp8 * share * parameters.fp8_share);
  return rates;
}

}  // namespace stepsim::sim
