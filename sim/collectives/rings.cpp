#include "sim/collectives/rings.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

namespace stepsim::sim {
namespace {

using topology::Machine;

/// Packs loops through all of a group's GPUs onto the links of a mesh, widest links first.
class MeshPacker {
 public:
  MeshPacker(const Machine& machine, const std::vector<int>& gpus)
      : gpus_(gpus), size_(static_cast<int>(gpus.size())) {
    Table<double> speeds{};
    for (int a = 0; a < size_; ++a) {
      for (int b = 0; b < a; ++b) {
        speeds[a][b] = machine.nvlink_between(gpus[a], gpus[b]).value();
        // Half a link, since on a board of four each link lies on two of the three loops.
        if (speeds[a][b] > 0) unit_ = std::min(unit_, speeds[a][b] / 2);
      }
    }
    for (int a = 0; a < size_; ++a) {
      for (int b = 0; b < a; ++b) {
        room_[a][b] = room_[b][a] = static_cast<int>(std::lround(speeds[a][b] / unit_));
      }
    }
  }

  /// Leaves `local` as it is where the mesh has no loop through all of its GPUs.
  void pack(LocalGroup& local) {
    int loops = 0;
    for (; extend(1, 1); ++loops) {
      std::vector<int> order(size_);
      for (int place = 0; place < size_; ++place) {
        const int a = path_[place];
        const int b = path_[(place + 1) % size_];
        room_[b][a] = --room_[a][b];
        order[place] = gpus_[a];
      }
      const auto same = std::ranges::find(local.rings, order, &Ring::order);
      if (same == local.rings.end()) {
        local.rings.push_back({std::move(order), 1, true});
      } else {
        ++same->share;
      }
    }
    if (loops == 0) return;
    for (Ring& ring : local.rings) ring.share /= loops;
    local.nvlink_hops = 1;
    local.nvlink_speed = BytesPerSecond{2 * loops * unit_};
  }

 private:
  static constexpr int most = 8;  // topology::complete refuses larger meshes.
  template <class T>
  using Table = std::array<std::array<T, most>, most>;

  /// Whether the first `length` stops of the path, the bits of `visited`, lead on to a loop.
  bool extend(int length, unsigned visited) {
    const auto& room = room_[path_[length - 1]];
    if (length == size_) return room[0] > 0;
    for (unsigned tried = visited;;) {
      int widest = -1;
      for (int next = 1; next < size_; ++next) {
        const bool open = (tried >> next & 1U) == 0 && room[next] > 0;
        if (open && (widest < 0 || room[next] > room[widest])) widest = next;
      }
      if (widest < 0) return false;
      tried |= 1U << widest;
      path_[length] = widest;
      if (extend(length + 1, visited | 1U << widest)) return true;
    }
  }

  const std::vector<int>& gpus_;
  int size_;
  double unit_ = std::numeric_limits<double>::infinity();
  Table<int> room_{};  ///< In units.
  std::array<int, most> path_{};
};

void add_plain_ring(const Machine& machine, LocalGroup& local) {
  Ring ring{local.gpus};
  std::vector<int>& order = ring.order;
  if (local.size() > 1 && machine.cluster().nvlink->kind != NvlinkKind::none) {
    for (auto at = order.begin(); at + 1 != order.end(); ++at) {
      const auto joined = std::find_if(at + 1, order.end(), [&](int other) {
        return machine.nvlink_between(*at, other).value() > 0;
      });
      if (joined != order.end()) std::rotate(at + 1, joined, joined + 1);
    }
    int over_nvlink = 0;
    local.nvlink_speed = BytesPerSecond{std::numeric_limits<double>::infinity()};
    for (int place = 0; place < local.size(); ++place) {
      const BytesPerSecond speed =
          machine.nvlink_between(order[place], order[(place + 1) % local.size()]);
      over_nvlink += speed.value() > 0 ? 1 : 0;
      local.nvlink_speed = std::min(local.nvlink_speed, speed);
    }
    local.nvlink_hops = static_cast<double>(over_nvlink) / local.size();
    ring.both_ways = over_nvlink > 0 && over_nvlink < local.size();
  }
  local.rings.push_back(std::move(ring));
}

void add_gateways(const Machine& machine, LocalGroup& local) {
  for (const int gpu : local.gpus) {
    if (local.gateways.empty() ||
        machine.nearest_nic(gpu) != machine.nearest_nic(local.gateways.back())) {
      local.gateways.push_back(gpu);
    }
  }
}

}  // namespace

std::vector<LocalGroup> local_groups(const Machine& machine, Group group) {
  const Cluster& cluster = machine.cluster();
  const int gpus = *cluster.gpus_per_node;
  std::vector<LocalGroup> locals;
  for (int first = group.first; first < std::min(gpus, group.end); ++first) {
    if ((first - group.first) / group.stride % group.size != 0) continue;
    LocalGroup local;
    local.gpus.reserve(std::min(group.size, gpus));
    for (int gpu = first; gpu < gpus && local.size() < group.size; gpu += group.stride) {
      local.gpus.push_back(gpu);
    }
    local.nodes = std::min((group.size + local.size() - 1) / local.size(), *cluster.nodes);
    if (local.nodes == 1 && local.size() == 1) continue;

    if (local.size() > 2 && cluster.nvlink->kind == NvlinkKind::mesh) {
      MeshPacker(machine, local.gpus).pack(local);
    }
    if (local.rings.empty()) add_plain_ring(machine, local);
    if (local.nodes > 1) add_gateways(machine, local);
    locals.push_back(std::move(local));
  }
  return locals;
}

}  // namespace stepsim::sim
