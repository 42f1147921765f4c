#include "planner/cost.hpp"

#include <algorithm>

namespace stepsim::planner {
namespace {

// Round figures of ours. Only a meter at the socket knows better.
constexpr double waiting_share = 0.25;  ///< Of a GPU's rating, with its clocks up and no kernel.
constexpr Watts board{60};              ///< Chipset, RAM, disks and fans.
constexpr Watts socket{40};             ///< An idle CPU.
constexpr Watts core{8};                ///< More, while it runs.
constexpr double supply_efficiency = 0.9;

Watts gpu_draw(const Gpu& gpu, const Cluster& cluster, double busy_share) {
  const Watts busy = cluster.power_limit.value_or(gpu.power);
  const Watts waiting = std::min(busy, waiting_share * gpu.power);
  return busy_share * busy + (1 - busy_share) * waiting;
}

/// Each rank's Python thread never sleeps, and a CPU optimizer runs on every core.
Watts host_draw(const Result& result) {
  const Cluster& cluster = result.scenario.cluster;
  const int ranks = *cluster.gpus_per_node;
  const int other_cores = std::max(cluster.cpu_cores.value_or(ranks) - ranks, 0);
  const double optimizing = result.breakdown[Cause::cpu_optimizer] / result.step_time;
  return board + cluster.sockets.value_or(1) * socket + (ranks + other_cores * optimizing) * core;
}

}  // namespace

Watts power_draw(const Result& result) {
  const Cluster& cluster = result.scenario.cluster;
  const double busy_share = std::min(result.gpu_busy / result.step_time, 1.0);
  Watts node = host_draw(result);
  for (int slot = 0; slot < *cluster.gpus_per_node; ++slot)
    node += gpu_draw(cluster.gpu_at(slot), cluster, busy_share);
  return node * *cluster.nodes / supply_efficiency;
}

std::optional<double> cost_per_hour(const Result& result, const Prices& prices) {
  if (!prices.hourly && !prices.per_gpu_hour && !prices.per_kwh) return std::nullopt;
  const Cluster& cluster = result.scenario.cluster;
  return prices.hourly.value_or(0) * *cluster.nodes +
         prices.per_gpu_hour.value_or(0) * cluster.gpus() +
         prices.per_kwh.value_or(0) * power_draw(result).value() / 1000;
}

}  // namespace stepsim::planner
