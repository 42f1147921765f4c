#include "calibrate/system/pci.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

namespace stepsim::calibrate {
namespace {

using Path = SystemTree::Path;

/// Reads "max_link_speed" and "max_link_width", or the "current" ones. A device that is asleep or
/// gone gives "Unknown" and 0, 63 or 255.
PcieSlot read_slot(const SystemTree& tree, const Path& device, const std::string& which) {
  constexpr std::array gigatransfers{2.5, 5.0, 8.0, 16.0, 32.0, 64.0};
  const auto speed =
      std::ranges::find(gigatransfers, tree.number(device / (which + "_link_speed")).value_or(0));
  const int lanes = leading_count(tree.text(device / (which + "_link_width")));
  return {speed == gigatransfers.end() ? 0 : static_cast<int>(speed - gigatransfers.begin()) + 1,
          lanes <= 32 && std::has_single_bit(static_cast<unsigned>(lanes)) ? lanes : 0};
}

/// Walks the extended capabilities, which start at byte 256. Others than root get 64 bytes.
std::optional<unsigned> acs_control(const std::string& config) {
  constexpr std::size_t first = 0x100;
  constexpr unsigned acs_id = 0x000d;
  if (config.size() < first + 8) return std::nullopt;
  const auto word = [&](std::size_t at) -> unsigned {
    return static_cast<unsigned char>(config[at]) | static_cast<unsigned char>(config[at + 1]) << 8;
  };
  std::size_t at = first;
  for (int visits = 0; visits < 1024 && at >= first && at + 8 <= config.size(); ++visits) {
    if (word(at) == acs_id) return word(at + 6);
    at = word(at + 2) >> 4 & ~3U;
  }
  return 0;
}

int least_known(int a, int b) { return a == 0 || b == 0 ? a + b : std::min(a, b); }

}  // namespace

std::vector<PcieLink> pcie_links(const SystemTree& tree, const Path& folder, Platform platform) {
  // Upwards: the device, its port, and then each switch's upstream port and the port above that.
  std::vector<Path> chain;
  for (Path path = folder; path.has_relative_path(); path = path.parent_path()) {
    if (std::ranges::count(path.filename().native(), ':') == 2) {
      chain.push_back(path);
    } else if (!chain.empty()) {
      break;
    }
  }
  if (platform != Platform::bare_metal && !chain.empty()) chain.resize(1);

  std::vector<PcieLink> links;
  for (std::size_t below = 0; below < chain.size(); below += 2) {
    PcieLink link{.device = chain[below].filename(),
                  .device_most = read_slot(tree, chain[below], "max"),
                  .now = read_slot(tree, chain[below], "current")};
    if (below + 1 < chain.size()) {
      const Path& port = chain[below + 1];
      link.port = port.filename();
      link.port_most = read_slot(tree, port, "max");
      if (below + 2 < chain.size()) link.acs = acs_control(tree.bytes(port / "config"));
    }
    links.insert(links.begin(), std::move(link));
  }
  return links;
}

PcieSlot capacity_of(const PcieLink& link) {
  return {least_known(link.port_most.generation, link.device_most.generation),
          least_known(link.port_most.lanes, link.device_most.lanes)};
}

PcieSlot working_slot(const PcieLink& link) {
  const PcieSlot most = capacity_of(link);
  return {std::max(most.generation, link.now.generation), least_known(most.lanes, link.now.lanes)};
}

PcieSlot narrowest(const std::vector<PcieLink>& links) {
  const auto rate = [](PcieSlot slot) { return slot.lanes << slot.generation; };
  PcieSlot least{0, 0};
  for (const PcieLink& link : links) {
    const PcieSlot slot = working_slot(link);
    if (slot.generation == 0 || slot.lanes == 0) continue;
    if (least.lanes == 0 || rate(slot) <= rate(least)) least = slot;
  }
  return least;
}

std::string slot_name(PcieSlot slot) {
  return fmt::format("{}.0 x{}", slot.generation, slot.lanes);
}

}  // namespace stepsim::calibrate
