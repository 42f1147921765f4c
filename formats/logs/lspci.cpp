// `lspci -vv`, whole or only its lines on a link.

#include <algorithm>
#include <map>
#include <utility>

#include "core/words.hpp"
#include "formats/logs/readers.hpp"

namespace stepsim::formats::logs {
namespace {

struct Device {
  std::string address;
  std::string name;
  bool is_gpu = true;     ///< Link lines under no heading are taken to be a GPU's.
  std::string bus_below;  ///< Of a bridge, with its domain.
  double capable = 0;     ///< GT/s
  double current = 0;
  int width = 0;
};

/// "06:00.0" or "0000:06:00.0"
bool is_address(std::string_view word) {
  return word.size() >= 7 && word[word.size() - 2] == '.' && word[word.size() - 5] == ':' &&
         word.find_first_not_of("0123456789abcdef:.") == std::string_view::npos;
}

/// "... GA102 [GeForce RTX 3090] [10de:2204] (rev a1)" or "... Device 2bb5 (rev a1)"
std::string name_in(std::string_view heading) {
  for (const char* mark : {"[10de:", "Device "}) {
    std::string known = gpu_of_device(after(heading, mark).substr(0, 4));
    if (!known.empty()) return known;
  }
  const std::string_view bracketed = after(after(heading, "NVIDIA"), "[");
  if (bracketed.starts_with("10de")) return {};
  return std::string(bracketed.substr(0, bracketed.find(']')));
}

std::vector<Device> devices_in(Lines lines) {
  std::vector<Device> devices;
  for (const std::string_view line : lines) {
    const std::string_view first = line.substr(0, line.find(' '));
    if (is_address(first)) {
      const bool is_gpu = has(line, "NVIDIA") && (has(line, "VGA") || has(line, "3D controller"));
      devices.push_back({std::string(first), is_gpu ? name_in(line) : "", is_gpu});
    } else if (line.starts_with("Bus: primary") && !devices.empty()) {
      Device& bridge = devices.back();
      bridge.bus_below =
          bridge.address.substr(0, std::max<std::size_t>(bridge.address.size(), 7) - 7);
      bridge.bus_below += after(line, "secondary=").substr(0, 2);
    } else if (line.starts_with("LnkCap:")) {
      if (devices.empty() || devices.back().capable > 0) devices.emplace_back();
      devices.back().capable = leading_number(after(line, "Speed")).value_or(0);
    } else if (line.starts_with("LnkSta:")) {
      if (devices.empty() || devices.back().width > 0) devices.emplace_back();
      devices.back().current = leading_number(after(line, "Speed")).value_or(0);
      devices.back().width = leading_index(after(line, "Width x")).value_or(0);
    }
  }
  return devices;
}

}  // namespace

void read_lspci(Lines lines, Excerpts& found) {
  std::vector<Device> devices = devices_in(lines);
  std::map<std::string, double> ports;
  for (const Device& device : devices) {
    if (!device.bus_below.empty() && device.capable > 0) ports[device.bus_below] = device.capable;
  }
  std::erase_if(devices, [](const Device& device) { return !device.is_gpu; });
  const bool headed =
      std::ranges::any_of(devices, [](const Device& gpu) { return !gpu.address.empty(); });
  if (devices.empty() || devices.size() > most_gpus) return;

  const Device& first = devices.front();
  Excerpt excerpt{.kind = "lspci -vv"};
  if (headed) {
    excerpt.cluster.gpus_per_node = static_cast<int>(devices.size());
    excerpt.facts = {{"gpus", static_cast<int>(devices.size())}, {"gpu_address", first.address}};
  }
  if (first.width > 0) {
    excerpt.facts.insert(
        excerpt.facts.end(),
        {{"capable_gts", first.capable}, {"current_gts", first.current}, {"width", first.width}});
  }
  std::vector<PcieSlot> slots;
  for (const Device& gpu : devices) {
    if (!gpu.name.empty()) excerpt.gpu_names.push_back(gpu.name);
    // To save power an idle GPU slows its link to 2.5 or 5 GT/s, but keeps its lanes.
    double speed = gpu.current >= 8 ? gpu.current : gpu.capable;
    const auto port = ports.find(gpu.address.substr(0, gpu.address.rfind(':')));
    if (port != ports.end()) speed = std::min(speed, port->second);
    slots.push_back({pcie_generation(speed), gpu.width});
  }
  // Bare lines may be of any devices, such as each GPU's audio function too.
  if (!headed && std::ranges::count(slots, slots.front()) < std::ssize(slots)) {
    excerpt.warnings.emplace_back("its links differ and name no device, so the first is taken");
    slots.resize(1);
  }
  state_slots(excerpt, std::move(slots));
  if (!excerpt.cluster.pcie.stated())
    excerpt.warnings.emplace_back("it shows no link's speed, which takes `sudo lspci -vv`");
  found.push_back(std::move(excerpt));
}

}  // namespace stepsim::formats::logs
