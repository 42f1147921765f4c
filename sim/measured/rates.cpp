#include "sim/measured/rates.hpp"

#include <algorithm>
#include <cmath>

#include "sim/collectives/candidates.hpp"
#include "sim/collectives/protocols.hpp"
#include "sim/kernels/kernel_timer.hpp"
#include "topology/node.hpp"

namespace stepsim::sim {
namespace {

// These shapes are part of the profile's format.
constexpr MatmulShape shallow{8192, 8192, 512};
constexpr MatmulShape small{2048, 2048, 2048};

void multiply(double factor, auto&... constants) { ((constants *= factor), ...); }

double gbps(BytesPerSecond rate) { return rate / gigabyte_per_second; }

/// The nominal speed of the quickest link between a GPU and its host.
double slot_gbps(const Cluster& machine) {
  double most = 0;
  for (PcieSlot slot : *machine.pcie) {
    slot.generation = std::min(slot.generation, machine.gpu_at(0).pcie_generation);
    most = std::max(most, gbps(topology::raw_speed(slot)));
  }
  return most;
}

int host_generation(const Cluster& machine) {
  return std::ranges::max(*machine.pcie, {}, &PcieSlot::generation).generation;
}

Watts power_limit(const Cluster& machine) {
  return machine.power_limit.value_or(machine.gpu_at(0).power);
}

}  // namespace

Seconds RateScale::product_time(Rate type, MatmulShape shape, const Parameters& parameters) const {
  using workload::DType;
  DType stored = type == Rate::fp8 ? DType::fp8 : DType::half;
  if (type == Rate::fp32 || type == Rate::tf32) stored = DType::fp32;
  const double m = shape.rows;
  const double n = shape.columns;
  const double k = shape.depth;
  const KernelTimer timer(machine_.gpu_at(0),
                          {.power_limit = power_limit(machine_), .tf32 = type == Rate::tf32},
                          parameters.compute);
  return timer.duration({.kind = workload::OperatorKind::gemm,
                         .type = stored,
                         .m = m,
                         .n = n,
                         .k = k,
                         .flops = Flops{2 * m * n * k},
                         .traffic = Bytes{(m * k + k * n + m * n) * bytes_of(stored)}},
                        Phase::forward);
}

double RateScale::product_tflops(Rate type, MatmulShape shape, const Parameters& parameters) const {
  return 2e-12 * shape.rows * shape.columns * shape.depth /
         product_time(type, shape, parameters).value();
}

double RateScale::value(Rate rate, const Parameters& parameters) const {
  const ComputeParameters& compute = parameters.compute;
  const LinkParameters& links = parameters.links;
  const Gpu& gpu = machine_.gpu_at(0);
  const Network& network = machine_.network;
  const bool tcp = network.kind == NetworkKind::ethernet;
  const nccl::Latencies& quickest = nccl::protocols.front().ring;
  const auto table_us = [&] { return table_unit(machine_, links) / microsecond; };
  const auto sixteen_lanes = [](int generation) {
    return gbps(topology::raw_speed({generation, 16}));
  };
  switch (rate) {
    case Rate::fp16:
    case Rate::bf16:
    case Rate::fp32:
    case Rate::tf32:
    case Rate::fp8:
      return product_tflops(rate, large_product, parameters);
    case Rate::shallow_product:
    case Rate::small_product:
      return product_tflops(Rate::fp16, rate == Rate::small_product ? small : shallow, parameters) /
             product_tflops(Rate::fp16, large_product, parameters);
    case Rate::gpu_memory:  // A copy's speed is no constant, so that of elementwise work stands in.
      return gbps(sustained_rates(gpu, power_limit(machine_), compute).memory) *
             compute.pointwise_share / usual_.compute.pointwise_share;
    case Rate::launch:
      return compute.direct_launch;
    case Rate::pcie:
      return gpu.coherent_host_link.value() > 0 ? 0 : links.pcie_share * slot_gbps(machine_);
    case Rate::pcie_duplex:
      return links.pcie_duplex_share * slot_gbps(machine_);
    case Rate::pcie_staged:
      return links.staging_share *
             sixteen_lanes(std::min(host_generation(machine_), gpu.pcie_generation));
    case Rate::host_relay:
      return std::max(links.relay_rate, host_generation(machine_) < 5 ? 0 : links.relay_rate_pcie5);
    case Rate::socket_link:
      return links.socket_link_share * sixteen_lanes(host_generation(machine_));
    case Rate::pageable:
      return compute.pageable_speed;
    case Rate::copy_latency:
      return Seconds{links.copy_latency} / microsecond;
    case Rate::pcie_hop:
      return links.pcie_hop_scale * quickest.pcie_hop * table_us();
    case Rate::nvlink:
      return links.nvlink_share * gbps(gpu.nvlink_speed);
    case Rate::nvlink_kernels:
      return links.ring_kernel_rate;
    case Rate::nvswitch_reduce:
      return links.nvls_share * nccl::nvls_efficiency(gpu.architecture) * gbps(gpu.nvlink_speed);
    case Rate::nvlink_hop:
      return links.nvlink_hop_scale * quickest.nvlink_hop * table_us();
    case Rate::collective_start:
      return links.start_scale * quickest.start * table_us();
    case Rate::network:
      return (tcp ? links.tcp_share : links.rdma_share) * gbps(*network.speed);
    case Rate::tcp_process:
      return links.tcp_rate;
    case Rate::network_hop:
      if (!tcp && network.kind != NetworkKind::efa) return 0;
      return Seconds{tcp ? links.tcp_hop_time : links.efa_hop_time} / microsecond;
    case Rate::host_memory:
      return links.ram_share * gbps(*machine_.ram_speed);
    case Rate::cpu_adam_core:
      return compute.cpu_core_speed;
    case Rate::cpu_adam:
      return compute.cpu_memory_share * links.ram_share * gbps(*machine_.ram_speed);
  }
  return 0;
}

void RateScale::scale(Rate rate, double factor, Parameters& parameters) const {
  ComputeParameters& c = parameters.compute;
  LinkParameters& l = parameters.links;
  const bool tcp = machine_.network.kind == NetworkKind::ethernet;
  switch (rate) {
    case Rate::fp16:
    case Rate::bf16:
      return multiply(factor, c.gemm_share_volta, c.gemm_share_ampere, c.gemm_share_a100,
                      c.gemm_share_hopper, c.fp32_share, c.dual_fp32_share, c.flash2_rate,
                      c.flash1_rate, c.convolution_rate, c.unaligned_rate);
    case Rate::fp32:
      return multiply(factor, c.fp32_share, c.dual_fp32_share);
    case Rate::tf32:
      return multiply(factor, c.tf32_share);
    case Rate::fp8:
      return multiply(factor, c.fp8_share);
    case Rate::shallow_product:
      return multiply(1 / factor, c.gemm_ramp);
    case Rate::small_product:
      return multiply(1 / factor, c.gemm_tail);
    case Rate::gpu_memory:
      return multiply(factor, c.pointwise_share, c.strided_share, c.reduction_share,
                      c.batch_norm_share, c.native_batch_norm_share, c.dequantize_share);
    case Rate::launch: {
      // A slow driver, as under WSL2, delays PyTorch's launches by as much. A quick one says little
      // of Python's speed.
      const double delay = c.direct_launch * std::max(factor - 1, 0.0);
      c.forward_launch += delay;
      c.backward_launch += delay;
      return multiply(factor, c.direct_launch);
    }
    case Rate::pcie:
      return multiply(factor, l.pcie_share, l.pcie_duplex_share);
    case Rate::pcie_duplex:
      return multiply(factor, l.pcie_duplex_share);
    case Rate::pcie_staged:
      return multiply(factor, l.staging_share);
    case Rate::host_relay:
      return multiply(factor, l.relay_rate, l.relay_rate_pcie5);
    case Rate::socket_link:
      return multiply(factor, l.socket_link_share);
    case Rate::pageable:
      return multiply(factor, c.pageable_speed);
    case Rate::copy_latency:
      return multiply(factor, l.copy_latency);
    case Rate::pcie_hop:
      return multiply(factor, l.pcie_hop_scale);
    case Rate::nvlink:
      return multiply(factor, l.nvlink_share, l.nvls_share, l.ring_kernel_rate);
    case Rate::nvlink_kernels:
      return multiply(factor, l.ring_kernel_rate);
    case Rate::nvswitch_reduce:
      return multiply(factor, l.nvls_share);
    case Rate::nvlink_hop:  // A hop over PCIe bounds it, and a board has none.
      if (machine_.nvlink.value_or({}).kind > NvlinkKind::pairs) l.pcie_hop_scale *= factor;
      return multiply(factor, l.nvlink_hop_scale);
    case Rate::collective_start:
      return multiply(factor, l.start_scale);
    case Rate::network:
      return multiply(factor, tcp ? l.tcp_share : l.rdma_share);
    case Rate::tcp_process:
      return multiply(factor, l.tcp_rate);
    case Rate::network_hop:
      return multiply(factor, tcp ? l.tcp_hop_time : l.efa_hop_time);
    case Rate::host_memory:
      return multiply(factor, l.ram_share);
    case Rate::cpu_adam_core:
      return multiply(factor, c.cpu_core_speed);
    case Rate::cpu_adam:
      return multiply(factor, c.cpu_memory_share);
  }
}

Parameters RateScale::scaled(Parameters parameters, const ByRate& factors) const {
  for (std::size_t index = 0; index < rate_count; ++index) {
    const double factor = factors.values[index];
    if (factor > 0) scale(static_cast<Rate>(index), factor, parameters);
  }
  return parameters;
}

ByRate RateScale::factors_for(const ByRate& rates) const {
  // Most figures are proportional to their constants, and so are met in one sweep. Those of matrix
  // products depend on each other a little.
  constexpr int most_sweeps = 8;
  constexpr double near_enough = 1e-3;
  ByRate factors;
  Parameters parameters = usual_;
  bool moved = true;
  for (int sweep = 0; moved && sweep < most_sweeps; ++sweep) {
    moved = false;
    for (std::size_t index = 0; index < rate_count; ++index) {
      const auto rate = static_cast<Rate>(index);
      const double now = rates[rate] > 0 ? value(rate, parameters) : 0;
      if (now <= 0) continue;
      if (factors[rate] == 0) factors[rate] = 1;
      double factor = rates[rate] / now;
      if (std::abs(factor - 1) < near_enough) continue;
      if (rate == Rate::shallow_product || rate == Rate::small_product) {
        // The time is about linear in the constant: a secant through its double.
        Parameters doubled = parameters;
        scale(rate, 0.5, doubled);
        const double slope = 1 / value(rate, doubled) - 1 / now;
        if (slope <= 0) continue;
        factor = 1 / std::clamp(1 + (1 / rates[rate] - 1 / now) / slope, 0.25, 4.0);
      }
      scale(rate, factor, parameters);
      factors[rate] *= factor;
      moved = true;
    }
  }
  return factors;
}

}  // namespace stepsim::sim
