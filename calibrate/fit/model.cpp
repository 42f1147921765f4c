#include "calibrate/fit/model.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <set>

#include "calibrate/fit/readings.hpp"
#include "sim/collectives/communicator.hpp"
#include "topology/checks.hpp"
#include "topology/machine.hpp"
#include "topology/resize.hpp"

namespace stepsim::calibrate {
namespace {

std::pair<int, int> layout_of(const Reading& reading) {
  return {static_cast<int>(reading.gpus.size()), reading.nodes};
}

Seconds copy_time(const Reading& reading, const topology::Machine& machine,
                  const ComputeParameters& parameters) {
  topology::Traffic traffic(machine.links().size());
  Seconds latency;
  const auto add = [&](const topology::Path& path) {
    for (const auto& [link, weight] : path.loads) traffic.add(link, weight);
    latency = path.latency;
  };
  if (reading.probe == Probe::peer_copy) {
    add(machine.peer_copy(reading.gpus[0], reading.gpus[1]));
    if (reading.variant == "both-ways") add(machine.peer_copy(reading.gpus[1], reading.gpus[0]));
  } else {
    for (const int gpu : reading.gpus)
      add(reading.probe == Probe::host_to_device ? machine.from_host(gpu) : machine.to_host(gpu));
  }
  BytesPerSecond rate = topology::bottleneck(traffic.loads(), machine.links()).rate;
  if (reading.variant == "pageable")
    rate = std::min(rate, parameters.pageable_speed * gigabyte_per_second);
  return latency + reading.bytes / rate;
}

}  // namespace

ReadingModel::ReadingModel(const Cluster& machine, std::span<const Reading> readings, bool stand_in,
                           const Parameters& usual)
    : whole_(topology::resized(machine, *machine.gpus_per_node, 2)),
      usual_(usual),
      scale_(whole_, usual) {
  for (const Reading& reading : readings) {
    if (!can_time(reading, stand_in)) continue;
    readings_.push_back(reading);
    const auto layout = layout_of(reading);
    if (reading.probe == Probe::collective && !layouts_.contains(layout))
      layouts_.emplace(layout, topology::resized(machine, layout.first, layout.second));
  }
}

bool ReadingModel::can_time(const Reading& reading, bool stand_in) const {
  const Gpu& gpu = whole_.gpu_at(0);
  const std::vector<int>& gpus = reading.gpus;
  const bool kernels = !stand_in && topology::gpus_alike(whole_);
  const bool present = !gpus.empty() && std::ranges::max(gpus) < *whole_.gpus_per_node;
  const bool moves = reading.bytes > Bytes{};
  switch (reading.probe) {
    case Probe::matmul: {
      const std::optional<Rate> type = matrix_type_of(reading);
      const auto [rows, columns, depth] = reading.shape;
      if (!kernels || !type || std::min({rows, columns, depth}) < 1) return false;
      if (type == Rate::fp8) return gpu.fp8.value() > 0;
      return gpu.architecture >= Architecture::ampere || type == Rate::fp16 || type == Rate::fp32;
    }
    case Probe::gpu_memory:
    case Probe::elementwise:  // A buffer that nearly fits in the cache says little of the memory.
      return kernels && reading.variant != "plain-kernel" && moves &&
             reading.bytes >= 4 * gpu.l2_cache;
    case Probe::launch:
      return true;
    case Probe::host_to_device:
    case Probe::device_to_host:
      return present && moves;
    case Probe::peer_copy:
      // Through the host, the driver overlaps the two halves of a lone copy only in part.
      if (whole_.p2p == false && reading.variant == "one-way" && reading.bytes >= mib &&
          whole_.nvlink.value_or({}).kind == NvlinkKind::none) {
        return false;
      }
      // Anything quicker crossed an NVLink, which the stand-in lacks.
      return present && gpus.size() == 2 && gpus[0] != gpus[1] &&
             (!stand_in || (whole_.p2p.stated() && rate_of(reading) < 60 * gigabyte_per_second));
    case Probe::collective:
      return !stand_in && op_of(reading) && std::ssize(gpus) * reading.nodes > 1 && moves;
    case Probe::host_memory:
    case Probe::cpu_adam:
      return moves;
    case Probe::tcp:
      return reading.variant == "stream" && moves && whole_.network.kind == NetworkKind::ethernet;
    default:
      return false;
  }
}

std::vector<Rate> ReadingModel::free_rates() const {
  using enum Rate;
  const NvlinkKind links = whole_.nvlink.value_or({}).kind;
  std::set<Rate> rates;
  std::set<std::array<int, 3>> shapes;
  for (const Reading& reading : readings_) {
    const bool is_large = reading.bytes >= mib;
    const bool is_small = reading.bytes <= 256 * kib;
    const auto allow = [&](bool shown, std::initializer_list<Rate> those) {
      if (shown) rates.insert(those);
    };
    switch (reading.probe) {
      case Probe::matmul:
        if (const std::optional<Rate> type = matrix_type_of(reading)) rates.insert(*type);
        shapes.insert({reading.shape.rows, reading.shape.columns, reading.shape.depth});
        allow(shapes.size() >= 3, {shallow_product, small_product});
        break;
      case Probe::gpu_memory:
      case Probe::elementwise:
        rates.insert(gpu_memory);
        break;
      case Probe::launch:
        rates.insert(launch);
        break;
      case Probe::host_to_device:
      case Probe::device_to_host:
        allow(is_small, {copy_latency});
        allow(is_large, {reading.variant == "pageable" ? pageable : pcie});
        allow(is_large && reading.gpus.size() > 1, {host_memory});
        break;
      case Probe::peer_copy:
        allow(is_small, {copy_latency});
        allow(is_large, {nvlink});
        allow(is_large && whole_.p2p == true, {pcie, socket_link});
        allow(is_large && reading.variant == "both-ways", {pcie_duplex});
        break;
      case Probe::collective: {
        const bool local = reading.nodes == 1;
        const bool bridged = links == NvlinkKind::pairs && reading.gpus.size() == 2;
        allow(is_large, {pcie_duplex, pcie_staged, host_relay, socket_link});
        allow(is_large && local, {nvlink, nvlink_kernels, nvswitch_reduce});
        allow(is_small && local, {collective_start, nvlink_hop});
        allow(is_small && local && links <= NvlinkKind::pairs && !bridged, {pcie_hop});
        allow(is_large && !local, {network, tcp_process});
        allow(is_small && !local, {network_hop});
        break;
      }
      case Probe::host_memory:
        rates.insert(host_memory);
        break;
      case Probe::cpu_adam:
        rates.insert({cpu_adam_core, cpu_adam});
        break;
      default:
        rates.insert({network, tcp_process});
    }
  }
  if (first_guess()[host_memory] > 0) rates.insert(host_memory);
  return {rates.begin(), rates.end()};
}

ByRate ReadingModel::first_guess() const {
  constexpr double room = 1.1;
  const double sockets = *whole_.sockets;
  double slot = 0;
  double memory = 0;
  double process = 0;
  for (const Reading& reading : readings_) {
    if (reading.bytes < large_copy) continue;
    const double gbps = rate_of(reading) / gigabyte_per_second;
    if (reading.probe == Probe::host_memory) memory = std::max(memory, gbps);
    if (reading.probe == Probe::tcp)
      process = std::max(process, room * gbps / std::max(reading.threads, 1));
    if (!is_host_copy(reading) || reading.variant != "pinned") continue;
    slot = std::max(slot, gbps);
    const double needed = room * gbps * std::max(sockets, static_cast<double>(reading.gpus.size()));
    if (needed > value(Rate::host_memory, {})) memory = std::max(memory, needed);
  }
  ByRate guess;
  if (const double usual = value(Rate::pcie, {}); usual > 0) guess[Rate::pcie] = slot / usual;
  guess[Rate::host_memory] = memory / value(Rate::host_memory, {});
  if (const double usual = value(Rate::tcp_process, {}); process > usual)
    guess[Rate::tcp_process] = process / usual;
  guess_staging(guess);
  return guess;
}

void ReadingModel::guess_staging(ByRate& guess) const {
  std::optional<std::size_t> largest;
  for (std::size_t index = 0; index < readings_.size(); ++index) {
    const Reading& reading = readings_[index];
    if (op_of(reading) == CollectiveOp::all_reduce && reading.nodes == 1 &&
        reading.bytes >= (largest ? readings_[*largest].bytes : large_copy)) {
      largest = index;
    }
  }
  if (!largest) return;
  constexpr double room = 1.1;
  const bool memory_is_known = guess[Rate::host_memory] > 0;
  ByRate roomier = guess;
  roomier[Rate::host_memory] = room * (memory_is_known ? guess[Rate::host_memory] : 1);
  const double error = errors(guess)[*largest];
  if (error - errors(roomier)[*largest] < 1e-3) return;

  const Reading& reading = readings_[*largest];
  const auto ranks = static_cast<double>(reading.gpus.size());
  const double sent = rate_of(reading) / gigabyte_per_second * 2 * (ranks - 1) / ranks;
  guess[Rate::pcie_staged] = sent / value(Rate::pcie_staged, {});
  if (error > 0 && !memory_is_known) guess[Rate::host_memory] = room * std::exp(error);
}

Parameters ReadingModel::parameters_for(ByRate factors, bool bf16) const {
  if (!bf16 && factors[Rate::fp16] > 0) factors[Rate::bf16] = 0;
  return scale_.scaled(usual_, factors);
}

double ReadingModel::value(Rate rate, const ByRate& factors) const {
  return scale_.value(rate, parameters_for(factors, rate == Rate::bf16));
}

Seconds ReadingModel::plain_time(const Reading& reading, const Parameters& parameters) const {
  const auto speed = [&](Rate rate) {
    return scale_.value(rate, parameters) * gigabyte_per_second;
  };
  const int threads = std::max(reading.threads, 1);
  switch (reading.probe) {
    case Probe::launch:
      return scale_.value(Rate::launch, parameters) * microsecond;
    case Probe::host_memory:
      return reading.bytes / speed(Rate::host_memory);
    case Probe::cpu_adam:
      return reading.bytes / std::min(threads * speed(Rate::cpu_adam_core), speed(Rate::cpu_adam));
    case Probe::tcp:
      return reading.bytes / std::min(threads * speed(Rate::tcp_process), speed(Rate::network));
    default:
      return reading.bytes / speed(Rate::gpu_memory);
  }
}

std::vector<double> ReadingModel::errors(const ByRate& factors) const {
  const Parameters parameters = parameters_for(factors, false);
  const Parameters in_bf16 = parameters_for(factors, true);
  const topology::Machine machine(whole_, parameters.links);
  // Readings of one layout are adjacent.
  std::optional<topology::Machine> part;
  std::optional<sim::Communicator> communicator;

  std::vector<double> result;
  result.reserve(readings_.size());
  for (const Reading& reading : readings_) {
    Seconds time;
    if (const std::optional<CollectiveOp> op = op_of(reading)) {
      const Cluster& cluster = layouts_.at(layout_of(reading));
      if (!part || !communicator || &part->cluster() != &cluster) {
        communicator.reset();
        communicator.emplace(part.emplace(cluster, parameters.links),
                             sim::Group{.size = cluster.gpus()}, parameters.links);
      }
      time = communicator->idle_time(communicator->flow(*op, reading.bytes));
    } else if (const std::optional<Rate> type = matrix_type_of(reading)) {
      time = scale_.product_time(*type, reading.shape, type == Rate::bf16 ? in_bf16 : parameters);
    } else if (is_host_copy(reading) || reading.probe == Probe::peer_copy) {
      time = copy_time(reading, machine, parameters.compute);
    } else {
      time = plain_time(reading, parameters);
    }
    result.push_back(std::log(time / reading.time));
  }
  return result;
}

}  // namespace stepsim::calibrate
