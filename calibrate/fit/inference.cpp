#include "calibrate/fit/inference.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "calibrate/fit/readings.hpp"
#include "sim/collectives/communicator.hpp"
#include "topology/checks.hpp"
#include "topology/node.hpp"
#include "topology/resize.hpp"

namespace stepsim::calibrate {
namespace {

/// What a pinned copy gets of a healthy slot at the most.
constexpr double best_slot_share = 0.9;

BytesPerSecond tidy(BytesPerSecond rate) { return BytesPerSecond{rounded(rate.value())}; }

template <class Wanted>
BytesPerSecond best_rate(std::span<const Reading> readings, Wanted wanted) {
  BytesPerSecond best;
  for (const Reading& reading : readings) {
    if (reading.time > Seconds{} && wanted(reading)) best = std::max(best, rate_of(reading));
  }
  return best;
}

/// Half the lanes and an older generation give the same speed. A host that slows all its GPUs is
/// taken to be older, down to PCIe 3.0, and a slot that is slower than others to be narrower.
void infer_slots(Cluster& cluster, std::span<const Reading> readings) {
  if (cluster.pcie.stated() || cluster.gpu_at(0).coherent_host_link.value() > 0) return;
  std::vector<BytesPerSecond> rates(*cluster.gpus_per_node);
  for (int gpu = 0; gpu < std::ssize(rates); ++gpu) {
    rates[gpu] = best_rate(readings, [&](const Reading& reading) {
      return is_host_copy(reading) && reading.variant == "pinned" && reading.bytes >= large_copy &&
             reading.gpus == std::vector{gpu};
    });
  }
  const auto half_would_do = [](PcieSlot slot, BytesPerSecond rate) {
    return rate > BytesPerSecond{} && rate < best_slot_share * topology::raw_speed(slot) / 2;
  };
  const BytesPerSecond most = std::ranges::max(rates);
  const PcieSlot full{cluster.gpu_at(0).pcie_generation, 16};
  PcieSlot host = full;
  while (host.generation > 3 && half_would_do(host, most)) --host.generation;
  std::vector<PcieSlot> slots(rates.size(), host);
  for (std::size_t gpu = 0; gpu < slots.size(); ++gpu) {
    const BytesPerSecond rate = rates[gpu] > BytesPerSecond{} ? rates[gpu] : most;
    while (slots[gpu].lanes > 1 && half_would_do(slots[gpu], rate)) slots[gpu].lanes /= 2;
  }
  if (std::ranges::count(slots, slots.front()) == std::ssize(slots)) slots.resize(1);
  if (slots != std::vector{full}) cluster.pcie = std::move(slots);
}

/// Two cards that talk faster than any slot of theirs allows have a bridge.
void infer_bridges(Cluster& cluster, std::span<const Reading> readings) {
  const Gpu& gpu = cluster.gpu_at(0);
  if (cluster.nvlink.stated() || gpu.nvlink != NvlinkKind::pairs || !topology::gpus_alike(cluster))
    return;
  Nvlink found{NvlinkKind::pairs, {}};
  std::vector<bool> taken(*cluster.gpus_per_node);
  for (const Reading& reading : readings) {
    const bool shows_link =
        reading.probe == Probe::peer_copy || op_of(reading) == CollectiveOp::all_reduce;
    if (!shows_link || reading.nodes > 1 || reading.gpus.size() != 2) continue;
    const auto [a, b] = std::minmax(reading.gpus[0], reading.gpus[1]);
    if (a == b || b >= std::ssize(taken) || taken[a] || taken[b] ||
        rate_of(reading) <= topology::raw_speed({gpu.pcie_generation, 16})) {
      continue;
    }
    taken[a] = taken[b] = true;
    found.bridges.emplace_back(a, b);
  }
  if (found.bridges.empty()) return;
  std::ranges::sort(found.bridges);
  if (found.bridges == topology::bridges({NvlinkKind::pairs, {}}, *cluster.gpus_per_node))
    found.bridges.clear();
  cluster.nvlink = std::move(found);
}

/// Of the networks that are sold, the one on which the model comes nearest to a large collective.
void infer_fabric(Cluster& cluster, const Reading& reading, CollectiveOp op,
                  const LinkParameters& links) {
  const int gpus = static_cast<int>(reading.gpus.size());
  const Network known = cluster.network;
  double least = std::numeric_limits<double>::infinity();
  for (int nics = 1; nics <= gpus; nics *= 2) {
    for (const double gigabits : {1.0, 2.5, 10.0, 25.0, 40.0, 50.0, 100.0, 200.0, 400.0, 800.0}) {
      if (nics > 1 && (gigabits < 100 || known.nics_per_node.stated())) continue;
      CollectiveScenario trial{.cluster = cluster};
      Network& network = trial.cluster.network = known;
      network.speed = gigabits / 8 * gigabyte_per_second;
      if (!known.nics_per_node.stated()) network.nics_per_node = nics;
      if (!known.kind.stated()) {
        const bool rdma = gigabits >= 40 || known.gpudirect == true;
        network.kind = rdma ? NetworkKind::infiniband : NetworkKind::ethernet;
      }
      const Network candidate = network;
      trial.cluster = topology::resized(trial.cluster, gpus, reading.nodes);
      trial.op = op;
      trial.bytes = reading.bytes;
      // A network can do worse than the model, but hardly better.
      const double error = std::log(sim::simulate_collective(trial, links).time / reading.time);
      // Of networks that do alike, since something else limits them, the plainest wins.
      const double miss =
          (error > 0 ? 4 * error : -error) + 0.2 * std::log(gigabits * nics) + 0.01 * nics;
      if (miss < least) {
        least = miss;
        cluster.network = candidate;
      }
    }
  }
}

void infer_network(Cluster& cluster, std::span<const Reading> readings,
                   const LinkParameters& links) {
  Network& network = cluster.network;
  const Reading* largest = nullptr;
  std::vector<double> latencies;
  std::map<int, BytesPerSecond> streams;  // By the node at the far end.
  for (const Reading& reading : readings) {
    if (op_of(reading) && reading.nodes > 1 && !reading.gpus.empty() && reading.bytes >= mib &&
        (largest == nullptr || reading.bytes > largest->bytes)) {
      largest = &reading;
    }
    if (reading.probe != Probe::tcp) continue;
    if (reading.variant == "latency") {
      latencies.push_back(reading.time.value());
    } else if (reading.bytes > Bytes{}) {
      streams[reading.node] = std::max(streams[reading.node], rate_of(reading));
    }
  }
  if (largest != nullptr && !network.speed.stated() && cluster.gpu.stated()) {
    if (const auto op = op_of(*largest)) infer_fabric(cluster, *largest, *op, links);
  }
  // TCP says nothing of a network that NCCL uses without it.
  const bool tcp = network.kind.stated() ? network.kind == NetworkKind::ethernet
                                         : !network.gpudirect.value_or(false);
  if (!tcp || (streams.empty() && latencies.empty())) return;
  network.kind = NetworkKind::ethernet;
  if (!latencies.empty() && !network.latency.stated())
    network.latency = Seconds{rounded(lower_median(latencies))};
  if (streams.empty()) return;
  std::vector<BytesPerSecond> rates;
  rates.reserve(streams.size());
  for (const auto& [node, rate] : streams) rates.push_back(rate);
  std::ranges::sort(rates);
  const BytesPerSecond usual = rates[rates.size() / 2];
  if (!network.speed.stated()) network.speed = tidy(8 * usual) / 8;
  if (rates.front() < 0.8 * usual && !network.slow_link.stated())
    network.slow_link = std::max(0.01, rounded(rates.front() / usual));
}

}  // namespace

BytesPerSecond host_memory_speed(const Cluster& cluster, std::span<const Reading> readings) {
  BytesPerSecond most = best_rate(
      readings, [](const Reading& reading) { return reading.probe == Probe::host_memory; });
  if (most == BytesPerSecond{}) return most;
  // A container's few cores get less than the copy engines do.
  for (const Reading& reading : readings) {
    if (!is_host_copy(reading)) continue;
    const int sockets = cluster.sockets.value_or(cluster.gpus_per_node.value_or(1) > 4 ? 2 : 1);
    const int at_once = std::max(static_cast<int>(reading.gpus.size()), sockets);
    most = std::max(most, at_once * rate_of(reading));
  }
  return tidy(most);
}

void infer_hardware(Cluster& cluster, std::span<const Reading> readings,
                    const Parameters& parameters) {
  if (cluster.gpu.stated() && cluster.gpus_per_node.stated()) {
    infer_slots(cluster, readings);
    infer_bridges(cluster, readings);
  }
  infer_network(cluster, readings, parameters.links);

  const BytesPerSecond memory = host_memory_speed(cluster, readings);
  if (memory > BytesPerSecond{} && !cluster.ram_speed.stated()) cluster.ram_speed = memory;

  // Offloading reads as much as it writes.
  Bytes moved;
  Seconds time;
  for (const char* direction : {"read", "write"}) {
    const BytesPerSecond rate = best_rate(readings, [&](const Reading& reading) {
      return reading.probe == Probe::disk && reading.variant == direction;
    });
    if (rate == BytesPerSecond{}) continue;
    moved += gib;
    time += gib / rate;
  }
  if (moved > Bytes{} && !cluster.nvme_speed.stated()) cluster.nvme_speed = tidy(moved / time);
}

std::optional<SlowGpu> infer_slow_gpu(Cluster& cluster, const Profile& profile) {
  // Like GPUs differ by a few percent, which the simulator expects anyway.
  constexpr double clearly_slower = 0.92;
  if (cluster.slow_gpu.stated() || !cluster.gpu.stated() || !topology::gpus_alike(cluster))
    return {};
  std::map<std::tuple<std::string, int, int, int>, std::vector<const Reading*>> products;
  for (const Reading& reading : profile.readings) {
    const auto [rows, columns, depth] = reading.shape;
    if (reading.probe == Probe::matmul && !reading.overlapped && reading.gpus.size() == 1)
      products[{reading.variant, rows, columns, depth}].push_back(&reading);
  }
  std::map<std::pair<int, int>, std::vector<double>> shares;
  for (const auto& [product, readings] : products) {
    if (readings.size() < 2) continue;
    std::vector<double> times;
    times.reserve(readings.size());
    for (const Reading* reading : readings) times.push_back(reading->time.value());
    const Seconds usual{lower_median(std::move(times))};
    for (const Reading* reading : readings)
      shares[{reading->node, reading->gpus[0]}].push_back(usual / reading->time);
  }
  std::optional<SlowGpu> slow;
  double least = clearly_slower;
  for (const auto& [place, its_shares] : shares) {
    const double share = lower_median(its_shares);
    if (share >= least) continue;
    least = share;
    const auto [node, gpu] = place;
    std::string name = fmt::format("GPU {}", gpu);
    if (profile.node_names.size() > 1 && node < std::ssize(profile.node_names))
      name.append(" of ").append(profile.node_names[node]);
    slow = {node, gpu, std::move(name)};
  }
  if (slow) cluster.slow_gpu = std::max(0.01, rounded(least));
  return slow;
}

}  // namespace stepsim::calibrate
