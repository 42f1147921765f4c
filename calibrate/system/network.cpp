#include <algorithm>
#include <map>
#include <set>

#include "calibrate/system/parts.hpp"
#include "calibrate/system/pci.hpp"
#include "core/words.hpp"

namespace stepsim::calibrate {
namespace {

using Path = SystemTree::Path;
constexpr BytesPerSecond megabit_per_second{1e6 / 8};

Path interface_folder(const SystemTree& tree, const std::string& name) {
  return tree.target("/sys/class/net" / Path(name));
}

bool rests_on_a_card(const SystemTree& tree, const std::string& name, int depth = 0) {
  const Path folder = interface_folder(tree, name);
  if (name != "lo" && !folder.native().starts_with("/sys/devices/virtual/")) return true;
  constexpr std::string_view lower = "lower_";
  return depth < 3 && std::ranges::any_of(tree.entries(folder), [&](const std::string& entry) {
           return entry.starts_with(lower) && tree.target(folder / entry) != folder &&
                  rests_on_a_card(tree, entry.substr(lower.size()), depth + 1);
         });
}

/// The interfaces that a table of /proc/net names in its first or last column. The addresses in it
/// are not copied.
std::set<std::string> named_in(const SystemTree& tree, const Path& table, bool first_column) {
  std::set<std::string> found;
  for (const std::string& line : split(tree.without_copy().text(table), "\n")) {
    const std::vector<std::string> words = split(line, " \t");
    if (!words.empty()) found.insert(first_column ? words.front() : words.back());
  }
  if (!found.empty()) tree.keep(table, joined(found, "\n"));
  return found;
}

}  // namespace

std::vector<NetworkInterface> read_interfaces(const SystemTree& tree, const System& system) {
  const std::set<std::string> ipv4 = named_in(tree, "/proc/net/route", true);
  const std::set<std::string> ipv6 = named_in(tree, "/proc/net/if_inet6", false);
  std::multimap<double, NetworkInterface> by_index;
  for (const std::string& name : tree.entries("/sys/class/net")) {
    const Path folder = interface_folder(tree, name);
    const std::string state = tree.text(folder / "operstate");
    if (state.empty()) continue;
    NetworkInterface found{.name = name,
                           .up = state == "up" || state == "unknown",
                           .ipv4 = name == "lo" || ipv4.empty() || ipv4.contains(name),
                           .ipv6 = ipv6.contains(name),
                           .physical = rests_on_a_card(tree, name)};
    // Virtual interfaces claim 10 Gbit/s, whatever lies behind them.
    if (found.physical && system.platform != Platform::wsl) {
      found.speed = leading_count(tree.text(folder / "speed")) * megabit_per_second;
    }
    by_index.emplace(tree.number(folder / "ifindex").value_or(0), std::move(found));
  }
  std::vector<NetworkInterface> interfaces;
  interfaces.reserve(by_index.size());
  for (auto& [index, found] : by_index) interfaces.push_back(std::move(found));
  return interfaces;
}

std::vector<RdmaPort> read_rdma_ports(const SystemTree& tree, const System& system) {
  std::vector<RdmaPort> ports;
  for (const std::string& device : tree.entries("/sys/class/infiniband")) {
    const Path folder = tree.target("/sys/class/infiniband" / Path(device));
    if (folder.native().starts_with("/sys/devices/virtual/")) continue;  // RDMA in software.
    const bool amazon = tree.text(tree.target(folder / "device") / "vendor") == "0x1d0f";
    for (const std::string& number : tree.entries(folder / "ports")) {
      const Path port = folder / "ports" / number;
      const std::vector<std::string> state = split(tree.text(port / "state"), ": ");  // "4: ACTIVE"
      if (state.empty()) continue;
      ports.push_back({.device = device,
                       .number = leading_count(number),
                       .kind = amazon || device.starts_with("efa") ? NetworkKind::efa
                               : tree.text(port / "link_layer") == "Ethernet"
                                   ? NetworkKind::roce
                                   : NetworkKind::infiniband,
                       .state = state.back(),
                       .speed = 1000 * tree.number(port / "rate").value_or(0) * megabit_per_second,
                       .links = pcie_links(tree, folder, system.platform)});
    }
  }
  return ports;
}

}  // namespace stepsim::calibrate
