#include "estimate/measured_doubts.hpp"

#include <algorithm>
#include <string_view>

#include "sim/measured/calibration.hpp"

namespace stepsim::estimate {
namespace {

/// The share of its spread that a measured input keeps. A judgement: we have no published jobs with
/// profiles of their machines.
constexpr double doubt_left = 0.3;

bool has_staging(const ByRate& rates) {
  return rates[Rate::pcie_staged] > 0 || rates[Rate::host_relay] > 0;
}

bool has_pcie(const ByRate& rates) {
  return has_staging(rates) || rates[Rate::pcie] > 0 || rates[Rate::pcie_duplex] > 0;
}

bool is_measured(const UncertainInput& input, const ByRate& rates, bool collectives,
                 bool network_collectives) {
  const auto has = [&](auto... rate) { return ((rates[rate] > 0) || ...); };
  const auto moves = [&](std::string_view constant) {
    return std::ranges::count(input.levers, constant, &Lever::name) > 0;
  };
  switch (input.scope) {
    case Scope::all:  // What belongs to the job's code is not measured by any probe.
      return input.owner == Owner::gpu && moves("gemm_share_ampere") && has(Rate::fp16, Rate::bf16);
    case Scope::fp32:
      return has(Rate::fp32);
    case Scope::pcie:
      return moves("staging_share") ? collectives || has_staging(rates)
                                    : has(Rate::pcie, Rate::pcie_duplex);
    case Scope::desktop_slots:
      return has_pcie(rates);
    case Scope::nvlink:
      return has(Rate::nvlink, Rate::nvlink_kernels, Rate::nvswitch_reduce);
    case Scope::network:
      return network_collectives || (moves("tcp_share") && has(Rate::network));
    case Scope::cpu_optimizer:
      return has(Rate::cpu_adam, Rate::cpu_adam_core);
    default:
      return false;
  }
}

}  // namespace

bool pcie_is_measured(const Cluster& cluster) {
  return cluster.measured && has_pcie(sim::Calibration(cluster).rates());
}

Doubts narrowed(Doubts doubts, const Cluster& cluster) {
  const sim::Calibration calibration(cluster);
  bool collectives = false;
  bool network_collectives = false;
  for (const CollectiveCurve& curve : calibration.curves()) {
    if (curve.points.back().bytes < mib || !calibration.curves_hold(true, curve.nodes > 1))
      continue;
    (curve.nodes > 1 ? network_collectives : collectives) = true;
  }
  for (UncertainInput& input : doubts.inputs) {
    if (!is_measured(input, calibration.rates(), collectives, network_collectives)) continue;
    input.spread = {doubt_left * input.spread.low, doubt_left * input.spread.high};
    input.doubt.measure = "time the job itself, as the profile already has what a probe can tell";
  }
  return doubts;
}

}  // namespace stepsim::estimate
