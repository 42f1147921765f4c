#include "planner/search/placements.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "core/keys.hpp"
#include "core/link_parameters.hpp"
#include "topology/machine.hpp"
#include "topology/node.hpp"

namespace stepsim::planner {
namespace {

constexpr std::size_t most_node_counts = 32;

struct Slot {
  int index = 0;
  int socket = 0;
  int parent = 0;    ///< Its PCIe switch, or a number of its own where it has none.
  int partner = -1;  ///< Across a bridge.
  PcieSlot pcie;
  const Gpu* gpu = nullptr;
};
using Slots = std::vector<Slot>;

Slots slots_of(const Cluster& whole) {
  const topology::Node node = topology::lay_out(whole, LinkParameters{});
  Slots slots;
  slots.reserve(node.gpus.size());
  for (int index = 0; index < *whole.gpus_per_node; ++index) {
    const topology::Seat& seat = node.gpus[index];
    const bool switched = node.parts[seat.parent].kind == topology::PartKind::pcie_switch;
    slots.push_back({.index = index,
                     .socket = seat.socket,
                     .parent = switched ? seat.parent : seat.part,
                     .pcie = (*whole.pcie)[whole.pcie->size() == 1 ? 0 : index],
                     .gpu = &whole.gpu_at(index)});
  }
  for (const auto& [a, b] : topology::bridges(whole.nvlink.value_or({}), *whole.gpus_per_node)) {
    slots[a].partner = b;
    slots[b].partner = a;
  }
  return slots;
}

/// The orders in which GPUs are taken: the fastest cards first, and within them by bridge or slot.
std::vector<Slots> preferences_of(const Slots& slots) {
  const auto speed = [](const Slot& slot) {
    return std::pair(-std::max(slot.gpu->fp16, slot.gpu->fp32).value(), -slot.gpu->memory.value());
  };
  const auto width = [](const Slot& slot) { return -topology::raw_speed(slot.pcie).value(); };
  Slots bridged = slots;
  std::ranges::stable_sort(bridged, {}, [&](const Slot& slot) {
    const Slot& other = slots[slot.partner < 0 ? slot.index : slot.partner];
    return std::tuple(slot.partner < 0, speed(slot), width(slot) + width(other),
                      std::min(slot.index, other.index));
  });
  Slots widest = slots;
  std::ranges::stable_sort(widest, {},
                           [&](const Slot& slot) { return std::pair(speed(slot), width(slot)); });
  Slots apart;
  std::set<int> parents;
  std::ranges::copy_if(widest, std::back_inserter(apart),
                       [&](const Slot& slot) { return parents.insert(slot.parent).second; });

  std::vector<Slots> preferences{bridged, widest, apart};
  std::vector<const Gpu*> kinds;
  for (const Slot& slot : widest) {
    if (std::ranges::none_of(kinds, [&](const Gpu* kind) { return *kind == *slot.gpu; }))
      kinds.push_back(slot.gpu);
  }
  if (kinds.size() == 1) return preferences;
  for (const Gpu* kind : kinds) {
    for (Slots like : {bridged, widest}) {
      std::erase_if(like, [&](const Slot& slot) { return *slot.gpu != *kind; });
      preferences.push_back(std::move(like));
    }
  }
  return preferences;
}

/// `count` GPUs, dealt evenly to `sockets` sockets from `first` on, as a cluster's are. Empty where
/// a socket has too few.
Slots dealt(const Slots& preferred, int count, int first, int sockets) {
  Slots taken;
  for (int socket = 0; socket < sockets; ++socket) {
    const int until = ((socket + 1) * count + sockets - 1) / sockets;
    for (const Slot& slot : preferred) {
      if (slot.socket == first + socket && std::ssize(taken) < until) taken.push_back(slot);
    }
    if (std::ssize(taken) < until) return {};
  }
  std::ranges::sort(taken, {}, &Slot::index);
  return taken;
}

template <class T>
std::vector<T> one_if_alike(std::vector<T> values) {
  if (std::ranges::count(values, values.front()) == std::ssize(values)) values.resize(1);
  return values;
}

Nvlink bridges_among(const Slots& taken) {
  Nvlink nvlink{NvlinkKind::pairs};
  for (int a = 0; a < std::ssize(taken); ++a) {
    const auto b = std::ranges::find(taken, taken[a].partner, &Slot::index) - taken.begin();
    if (b > a && b < std::ssize(taken)) nvlink.bridges.emplace_back(a, static_cast<int>(b));
  }
  if (nvlink.bridges.empty()) return {};
  const Nvlink adjacent{NvlinkKind::pairs};
  return nvlink.bridges == topology::bridges(adjacent, std::ssize(taken)) ? adjacent : nvlink;
}

/// States `value`, unless it is the default: a stated value is no longer in doubt.
template <class T>
void keep(Cluster& part, Setting<T> Cluster::*key, const T& value) {
  if ((part.*key).stated() || !(completed(part).*key == value)) part.*key = value;
}

Cluster part_of(Cluster part, const Cluster& whole, const Slots& taken, int sockets) {
  std::vector<Gpu> gpus;
  std::vector<PcieSlot> pcie;
  std::map<int, int> sharing;
  gpus.reserve(taken.size());
  pcie.reserve(taken.size());
  int per_switch = 1;
  for (const Slot& slot : taken) {
    gpus.push_back(*slot.gpu);
    pcie.push_back(slot.pcie);
    per_switch = std::max(per_switch, ++sharing[slot.parent]);
  }
  part.gpus_per_node = static_cast<int>(taken.size());
  part.gpu = one_if_alike(std::move(gpus));
  pcie = one_if_alike(std::move(pcie));
  if (part.pcie.stated()) part.pcie = pcie;
  if (taken.size() == 1) {
    part.nvlink = Setting<Nvlink>{};
    part.p2p = Setting<bool>{};
    part.gpus_per_pcie_switch = Setting<int>{};
  } else {
    keep(part, &Cluster::nvlink,
         whole.nvlink->kind == NvlinkKind::pairs ? bridges_among(taken) : *whole.nvlink);
    keep(part, &Cluster::gpus_per_pcie_switch, per_switch);
  }
  keep(part, &Cluster::pcie, pcie);
  keep(part, &Cluster::sockets, sockets);
  keep(part, &Cluster::cpu_cores, *whole.cpu_cores);
  keep(part, &Cluster::ram_speed, *whole.ram_speed * sockets / *whole.sockets);
  keep(part, &Cluster::nvme_speed, *whole.nvme_speed);
  return part;
}

std::string description_of(Cluster cluster) {
  std::string text;
  for (const Key& key : keys_of(cluster))
    text.append(key.has_value() ? key.value_text() : "").append(" ");
  return text;
}

/// The ways to take `count` of a node's GPUs that differ.
std::vector<Placement> parts_of(const Cluster& stated, const Cluster& whole, int count) {
  if (count == *whole.gpus_per_node) {
    Placement all{stated, std::vector<int>(count)};
    all.cluster.gpus_per_node = count;
    std::iota(all.devices.begin(), all.devices.end(), 0);
    return {all};
  }
  const Slots slots = slots_of(whole);
  const std::vector<Slots> preferences = preferences_of(slots);
  const int all_sockets = slots.back().socket + 1;
  // A board's links are laid out from its first GPU on.
  const bool on_board = whole.nvlink->kind > NvlinkKind::pairs;
  std::vector<Placement> parts;
  std::set<std::vector<int>> tried;
  std::set<std::string> known;
  for (int sockets = 1; sockets <= std::min(all_sockets, count); ++sockets) {
    for (int first = 0; first + sockets <= all_sockets; ++first) {
      for (const Slots& preferred : preferences) {
        const Slots taken = dealt(preferred, count, first, sockets);
        if (taken.empty()) continue;
        std::vector<int> devices(count);
        std::ranges::transform(taken, devices.begin(), &Slot::index);
        if (whole.nvlink->kind == NvlinkKind::mesh) std::iota(devices.begin(), devices.end(), 0);
        if (!tried.insert(devices).second) continue;
        Cluster part = part_of(stated, whole, taken, sockets);
        if (known.insert(description_of(part)).second)
          parts.push_back({std::move(part), std::move(devices)});
        if (on_board) return parts;
      }
    }
  }
  return parts;
}

bool has_few_digits(int count) {
  const auto bits = static_cast<unsigned>(count);
  return std::bit_width(bits >> std::countr_zero(bits)) <= 4;
}

}  // namespace

Cluster completed(Cluster cluster) {
  std::vector<std::string> notes;
  topology::complete(cluster, notes);
  return cluster;
}

std::vector<Placement> placements_of(const Cluster& cluster,
                                     const std::function<bool(int gpus)>& usable) {
  const Cluster whole = completed(cluster);
  std::vector<std::pair<int, int>> shapes;  // Nodes, and GPUs of each.
  for (int count = 1; count <= *whole.gpus_per_node; ++count) {
    if (usable(count)) shapes.emplace_back(1, count);
  }
  std::vector<std::pair<int, int>> spread;
  for (int nodes = 2; nodes <= *whole.nodes; ++nodes) {
    int count = *whole.gpus_per_node;
    while (count > 0 && !usable(nodes * count)) --count;
    // More nodes for no more GPUs only add network.
    if (count > 0 &&
        nodes * count > (spread.empty() ? (shapes.empty() ? 0 : shapes.back().second)
                                        : spread.back().first * spread.back().second)) {
      spread.emplace_back(nodes, count);
    }
  }
  for (const auto& shape : spread) {
    if (spread.size() <= most_node_counts || has_few_digits(shape.first) || shape == spread.back())
      shapes.push_back(shape);
  }

  std::vector<Placement> placements;
  for (const auto& [nodes, count] : shapes) {
    for (Placement& part : parts_of(cluster, whole, count)) {
      part.cluster.nodes = nodes;
      placements.push_back(std::move(part));
    }
  }
  return placements;
}

}  // namespace stepsim::planner
