#include "sim/kernels/kernel_timer.hpp"

#include <algorithm>
#include <cmath>

namespace stepsim::sim {
namespace {

using workload::DType;
using workload::Operator;
using workload::OperatorKind;

constexpr double a100_flops_per_cycle = 2048;  // Of one SM, in 16 bits.
constexpr double tile_side = 128;
constexpr double smallest_tile_side = 32;
constexpr double deepest_tile = 2048;  // Deeper products of few tiles are split along k.

/// Arithmetic and memory traffic overlap, but not fully where they are near each other.
Seconds overlapped(Seconds a, Seconds b) {
  return Seconds{std::sqrt(a.value() * a.value() + b.value() * b.value())};
}

FlopsPerSecond in_series(FlopsPerSecond a, FlopsPerSecond b) { return a * (b / (a + b)); }

double padding(double side, double tile = smallest_tile_side) {
  return std::ceil(side / tile) * tile / side;
}

/// Tensor cores load 16 bytes at a time, if rows are a whole number of those long.
bool is_unaligned(const Operator& op) {
  const auto elements = static_cast<long>(16 / bytes_of(op.type));
  return static_cast<long>(op.n) % elements != 0 || static_cast<long>(op.k) % elements != 0;
}

bool calls_library(OperatorKind kind) {
  return kind == OperatorKind::gemm || kind == OperatorKind::attention ||
         kind == OperatorKind::convolution || kind == OperatorKind::depthwise ||
         kind == OperatorKind::batch_norm;
}

}  // namespace

double expected_maximum(double count) {
  // Blom's plotting position, through Tukey's approximation of the normal quantile.
  const double quantile = (count - 0.375) / (count + 0.25);
  return 4.91 * (std::pow(quantile, 0.14) - std::pow(1 - quantile, 0.14));
}

KernelTimer::KernelTimer(const Gpu& gpu, const KernelSettings& settings,
                         const ComputeParameters& parameters)
    : gpu_(&gpu),
      parameters_(&parameters),
      settings_(settings),
      rates_(sustained_rates(gpu, settings.power_limit, parameters)) {
  const double slowest = expected_maximum(settings.ranks);
  gpu_slowness_ = (1 + parameters.gpu_variation * slowest) / settings.speed;
  host_tick_ = microsecond * parameters.host_slowness * (1 + parameters.host_variation * slowest);
}

FlopsPerSecond KernelTimer::matrix_rate(DType type, bool tf32) const {
  if (type == DType::fp32) return tf32 ? rates_.tf32 : rates_.fp32;
  if (type == DType::fp8) return rates_.fp8;
  if (type == DType::int8) return 2 * rates_.half;
  // Measured on T4 and V100: emulated bf16 reaches 0.56 to 0.72 of fp32.
  if (settings_.bf16 && gpu_->architecture < Architecture::ampere) return 0.65 * rates_.fp32;
  return rates_.half;
}

FlopsPerSecond KernelTimer::per_cycle(double flops) const {
  return FlopsPerSecond{flops * rates_.sm_cycles_per_second};
}

Seconds KernelTimer::memory_time(Bytes traffic, double share) const {
  const double cached = gpu_->l2_cache / (gpu_->l2_cache + traffic + Bytes{1});
  return traffic / (rates_.memory * share) * (1 - parameters_->cache_gain * cached);
}

Seconds KernelTimer::tiled_time(const Operator& op, FlopsPerSecond rate) const {
  // Filling a tile's pipeline and writing it back take a fixed time, which weighs more the faster
  // the arithmetic is. Slow arithmetic can also afford smaller tiles, and so a shorter last wave.
  const double pace = rate / per_cycle(a100_flops_per_cycle);
  const Flops padded =
      op.flops * (padding(op.m) * padding(op.n) * (1 + parameters_->gemm_ramp * pace / op.k));
  const Flops wave{2 * std::min(op.m, tile_side) * std::min(op.n, tile_side) *
                   std::min(op.k, deepest_tile) * gpu_->sms * std::sqrt(pace)};
  return overlapped((padded + parameters_->gemm_tail * wave) / rate,
                    memory_time(op.traffic, parameters_->pointwise_share));
}

Seconds KernelTimer::gemm_time(const Operator& op) const {
  FlopsPerSecond rate = matrix_rate(op.type, settings_.tf32);
  if (is_unaligned(op) && !settings_.pads_matrices && rate > rates_.fp32) {
    const FlopsPerSecond loads = per_cycle(parameters_->unaligned_rate * 2 / bytes_of(op.type));
    rate = std::max(rates_.fp32, in_series(rate, loads));
  }
  return tiled_time(op, rate);
}

Seconds KernelTimer::convolution_time(const Operator& op) const {
  const FlopsPerSecond matrix = matrix_rate(op.type, true);
  if (matrix <= rates_.fp32) return tiled_time(op, matrix * parameters_->fp32_convolution_share);
  const FlopsPerSecond gathers = per_cycle(parameters_->convolution_rate * 2 / bytes_of(op.type));
  return tiled_time(op, std::min(matrix * parameters_->convolution_share, gathers));
}

Seconds KernelTimer::attention_time(const Operator& op, Phase phase) const {
  const Attention kind = settings_.attention;
  const bool old_kernel = kind == Attention::flash1 || op.type == DType::fp32 ||
                          gpu_->architecture < Architecture::ampere;
  const bool hopper_kernel = !old_kernel && gpu_->architecture >= Architecture::hopper &&
                             (kind == Attention::flash3 || kind == Attention::cudnn);
  FlopsPerSecond rate = matrix_rate(op.type, false) * parameters_->attention_share;
  if (!hopper_kernel) {
    rate =
        std::min(rate, per_cycle(old_kernel ? parameters_->flash1_rate : parameters_->flash2_rate));
  }
  const double flops_per_key = (phase == Phase::backward ? 10 : 4) * op.batch * op.m * op.k;
  const double keys = op.flops.value() / flops_per_key;
  // Softmax costs the same for any head size: FlashAttention's charts lose 10% from 128 to 64.
  const double softmax = 0.89 + 14 / op.k;
  const double tiles = padding(op.m, tile_side) * padding(op.n, tile_side / 2);
  // A SM takes a tile of one head's queries through all their keys, so few heads leave SMs idle.
  // Under a causal mask the longest tile sees twice the mean.
  const Flops wave = op.flops * (std::min(op.m, tile_side) * gpu_->sms / (op.batch * op.m) *
                                 std::min(op.n / keys, 2.0));
  const Flops padded = op.flops * (tiles * (1 + parameters_->attention_ramp / keys));
  return overlapped((padded + parameters_->gemm_tail * wave) * softmax / rate,
                    memory_time(op.traffic, parameters_->pointwise_share));
}

Seconds KernelTimer::work_time(const Operator& op, Phase phase) const {
  const ComputeParameters& p = *parameters_;
  const auto unvectorised = [&](double share) {
    const BytesPerSecond indexing{p.strided_rate * rates_.sm_cycles_per_second};
    return std::max(memory_time(op.traffic, share), op.traffic / indexing);
  };
  switch (op.kind) {
    case OperatorKind::gemm:
      return gemm_time(op);
    case OperatorKind::attention:
      return attention_time(op, phase);
    case OperatorKind::convolution:
      return convolution_time(op);
    case OperatorKind::depthwise:
      return overlapped(op.flops / per_cycle(128 * p.depthwise_share),
                        memory_time(op.traffic, p.strided_share));
    case OperatorKind::pointwise:
      return memory_time(op.traffic, p.pointwise_share);
    case OperatorKind::strided:
      return unvectorised(p.strided_share);
    case OperatorKind::reduction:
      return unvectorised(p.reduction_share);
    case OperatorKind::batch_norm:
      // cuDNN's kernels take no bf16, so PyTorch runs its own.
      return unvectorised(settings_.bf16 && op.type == DType::half ? p.native_batch_norm_share
                                                                   : p.batch_norm_share);
    case OperatorKind::dequantize:
      return memory_time(op.traffic, p.dequantize_share);
    case OperatorKind::exchange:  // ExchangeTimer's.
      break;
  }
  return {};
}

Seconds KernelTimer::duration(const Operator& op, Phase phase) const {
  return (work_time(op, phase) + parameters_->kernel_floor * microsecond) * gpu_slowness_;
}

Seconds KernelTimer::launch_time(const Operator& op, Phase phase) const {
  const ComputeParameters& p = *parameters_;
  const double library = calls_library(op.kind) || op.triton ? p.library_launch : 0;
  if (op.kind == OperatorKind::dequantize) return p.quantized_launch * host_tick_;
  const double direct = p.direct_launch + library;
  if (!op.dispatched) return op.launches * direct * host_tick_;
  const double dispatch = phase == Phase::backward ? p.backward_launch : p.forward_launch;
  return (dispatch + library + (phase == Phase::recompute ? p.checkpoint_launch : 0) +
          (op.launches - 1) * direct) *
         host_tick_;
}

Run KernelTimer::run(std::span<const Operator> operators, int module_calls, Phase phase) const {
  if (operators.empty()) return {};
  const double module = (phase == Phase::backward ? 0 : parameters_->module_launch) +
                        (settings_.python_autograd ? parameters_->function_launch : 0) +
                        (settings_.transformer_engine ? parameters_->transformer_engine_launch : 0);
  Run all = python(module_calls * module);
  for (const Operator& op : operators) {
    all += Run::kernels(op.count, launch_time(op, phase), duration(op, phase));
    if (op.waits_for_gpu) all.wait_for_gpu();
  }
  return all;
}

Run KernelTimer::elementwise(Bytes traffic, double kernels) const {
  if (traffic <= Bytes{} || kernels <= 0) return {};
  const Seconds each = traffic / (rates_.memory * (parameters_->pointwise_share * kernels)) +
                       parameters_->kernel_floor * microsecond;
  return Run::kernels(kernels, parameters_->backward_launch * host_tick_, each * gpu_slowness_);
}

}  // namespace stepsim::sim
