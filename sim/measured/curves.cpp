#include "sim/measured/curves.hpp"

#include <algorithm>
#include <cmath>

#include "sim/measured/calibration.hpp"

namespace stepsim::sim {
namespace {

constexpr double other_layout_weight = 0.5;

/// From this size on a time shows the bandwidth, which holds for all larger sizes.
constexpr Bytes saturating = 16 * mib;
/// Elsewhere a curve says nothing of sizes that are this many times beyond its end.
constexpr double reach = 100;

/// No kernel takes this many microseconds to start. The host was then slower to launch collectives
/// than the GPUs were to run them, as when one thread drives them all, and so is for any other.
constexpr double slowest_start = 12;

/// A ring's first step only sends and its last only receives, so a lap of n - 1 transfers takes n
/// steps, and an all-reduce's two laps take 2n - 1. Over PCIe about half of that difference shows.
double unpaired_steps(int ranks) { return std::sqrt(2.0 * ranks / (2 * ranks - 1)); }

bool is_ring(CollectiveOp op) {
  return op == CollectiveOp::all_gather || op == CollectiveOp::reduce_scatter;
}

/// How much a curve of `measured` says of `wanted`.
double kinship(CollectiveOp measured, CollectiveOp wanted) {
  if (measured == wanted) return 1;
  if (is_ring(measured) && is_ring(wanted)) return 0.9;
  return measured == CollectiveOp::all_reduce || is_ring(measured) ? 0.6 : 0.3;
}

bool over_nvlink_alone(const Cluster& cluster, int gpus) {
  const NvlinkKind kind = cluster.nvlink.value_or({}).kind;
  return kind > NvlinkKind::pairs || (kind == NvlinkKind::pairs && gpus == 2);
}

}  // namespace

CurveCorrection::CurveCorrection(const Cluster& cluster, const LocalGroup& local, CollectiveOp op,
                                 const LinkParameters& parameters) {
  const Calibration calibration(cluster);
  const bool networked = local.nodes > 1;
  if (!calibration.curves_hold(networked || !local.all_nvlink(), networked)) return;

  const CollectiveCurve* best = nullptr;
  double weight = 0;
  double merit = 0;
  for (const CollectiveCurve& curve : calibration.curves()) {
    if ((curve.nodes > 1) != networked) continue;
    if (!networked && over_nvlink_alone(cluster, curve.gpus_per_node) != local.all_nvlink())
      continue;
    const double distance = std::abs(std::log(1.0 * curve.gpus_per_node / local.size())) +
                            std::abs(std::log(1.0 * curve.nodes / local.nodes));
    const double share = kinship(curve.op, op) * (distance == 0 ? 1 : other_layout_weight);
    if (share / (1 + distance) <= merit) continue;
    merit = share / (1 + distance);
    weight = share;
    best = &curve;
  }
  if (best == nullptr) return;

  const auto& usual = cluster.measured->usual;
  const LinkParameters believed = usual ? calibration.applied(usual->links) : parameters;
  const Cluster measured = calibration.machine(best->gpus_per_node, best->nodes);
  const topology::Machine machine(measured, believed);
  Communicator model(machine, {.size = measured.gpus()}, believed);
  knots_.reserve(best->points.size() + 2);
  knots_.push_back({std::log(best->points.front().bytes.value() / reach), 0});
  for (const auto& [bytes, time] : best->points) {
    knots_.push_back({std::log(bytes.value()),
                      weight * std::log(time / model.idle_time(model.flow(best->op, bytes)))});
  }
  // Likewise a small size shows the latency, which holds for all smaller ones.
  const bool shows_latency = best->points.front().bytes <= 16 * kib;
  if (shows_latency) knots_.erase(knots_.begin());
  if (best->points.back().bytes < saturating)
    knots_.push_back({knots_.back().log_bytes + std::log(reach), 0});

  if (best->op != CollectiveOp::all_reduce || op == best->op || networked) return;
  if (is_ring(op) && !local.all_nvlink()) unpaired_steps_ = unpaired_steps(local.size());
  if (shows_latency && best->gpus_per_node == local.size() &&
      calibration.rates()[Rate::collective_start] > slowest_start) {
    floor_ = best->points.front().time;
  }
}

double CurveCorrection::log_factor(double log_bytes) const {
  const auto above = std::ranges::upper_bound(knots_, log_bytes, {}, &Knot::log_bytes);
  if (above == knots_.begin()) return above->log_factor;
  const Knot& below = *(above - 1);
  if (above == knots_.end()) return below.log_factor;
  return std::lerp(below.log_factor, above->log_factor,
                   (log_bytes - below.log_bytes) / (above->log_bytes - below.log_bytes));
}

double CurveCorrection::at(Bytes bytes, Seconds time) const {
  if (knots_.empty()) return 1;
  const double factor = std::exp(log_factor(std::log(std::max(bytes.value(), 1.0))));
  return std::max(factor * unpaired_steps_, floor_ / time);
}

}  // namespace stepsim::sim
