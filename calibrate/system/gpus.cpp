#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>

#include "calibrate/system/nvml_api.hpp"
#include "calibrate/system/parts.hpp"
#include "calibrate/system/pci.hpp"
#include "core/words.hpp"

namespace stepsim::calibrate {
namespace {

using Path = SystemTree::Path;
constexpr const char* pci_devices = "/sys/bus/pci/devices";

/// What the driver said of one subject.
struct Answers {
  std::map<std::string, std::vector<std::string>> by_key;

  std::string text(const std::string& key) { return by_key[key].empty() ? "" : by_key[key].back(); }
  double number(const std::string& key) { return leading_number(text(key)).value_or(0); }
  int count(const std::string& key) { return leading_count(text(key)); }

  PcieSlot slot(const std::string& prefix) {
    const int generation = count(prefix + "generation");
    const int lanes = count(prefix + "lanes");
    return {generation <= 6 ? generation : 0,
            lanes <= 32 && std::has_single_bit(static_cast<unsigned>(lanes)) ? lanes : 0};
  }
};

std::map<std::string, Answers> by_subject(const std::string& text) {
  std::map<std::string, Answers> subjects;
  for (const std::string& line : split(text, "\r\n")) {
    const std::vector<std::string> words = split(line, " ");
    if (words.size() < 3) continue;
    subjects[words[0]].by_key[words[1]].push_back(
        joined(std::vector(words.begin() + 2, words.end()), " "));
  }
  return subjects;
}

GpuDriver driver_from(Answers& answers) {
  using enum GpuDriver::Outcome;
  const std::string outcome = answers.text("outcome");
  return {.outcome = outcome == "answered" ? answered
                     : outcome == "absent" ? absent
                     : outcome == "failed" ? failed
                                           : silent,
          .failure = answers.text("failure"),
          .version = answers.text("version"),
          .cuda = answers.count("cuda")};
}

FoundGpu gpu_from(int index, Answers& answers) {
  const auto events = static_cast<unsigned long long>(answers.number("clock-events"));
  const bool too_hot = (events & nvml::thermal_slowdown) != 0;
  // The hardware's slowdown also shows for a moment while an idle GPU changes its clocks.
  const bool slowed = (events & nvml::hardware_slowdown) != 0 && answers.count("busy-percent") > 0;
  FoundGpu gpu{.index = index,
               .name = answers.text("name"),
               .uuid = answers.text("uuid"),
               .address = answers.text("address"),
               .failure = answers.text("failure"),
               .partitioned = answers.count("mig") == 1,
               .memory = Bytes{answers.number("memory")},
               // Two transfers a cycle.
               .memory_speed = BytesPerSecond{2e6 * answers.number("memory-mhz") *
                                              answers.number("bus-bits") / 8},
               .capability = answers.count("capability"),
               .cuda_cores = answers.count("cuda-cores"),
               .state = {.busy = answers.number("busy-percent") / 100,
                         .memory_used = Bytes{answers.number("memory-used")},
                         .too_hot = too_hot,
                         .power_brake = (events & nvml::power_brake) != 0 || (slowed && !too_hot),
                         .power_limit = Watts{answers.number("limit-mw") / 1000},
                         .default_power_limit = Watts{answers.number("default-limit-mw") / 1000}}};
  gpu.nvlinks = answers.by_key["nvlink"];
  gpu.nvlinks_down = static_cast<int>(std::erase(gpu.nvlinks, "down"));
  for (const std::string& peer : answers.by_key["p2p"]) gpu.p2p[leading_count(peer)] = true;
  for (const std::string& peer : answers.by_key["no-p2p"]) gpu.p2p[leading_count(peer)] = false;
  return gpu;
}

Path folder_of(const SystemTree& tree, const std::string& address) {
  return tree.target(Path(pci_devices) / address);
}

bool is_nvidia(const SystemTree& tree, const std::string& address, std::string_view device_class) {
  const auto has_it = [&](const SystemTree& files) {
    const Path folder = folder_of(files, address);
    return files.text(folder / "vendor") == "0x10de" &&
           files.text(folder / "class").starts_with(device_class);
  };
  return has_it(tree.without_copy()) && has_it(tree);
}

std::vector<FoundGpu> gpus_on_the_bus(const SystemTree& tree, const GpuDriver& driver) {
  std::vector<FoundGpu> gpus;
  for (const std::string& address : tree.entries(pci_devices)) {
    if (!is_nvidia(tree, address, "0x03")) continue;
    FoundGpu gpu{.index = static_cast<int>(gpus.size()), .address = address};
    if (driver.outcome == GpuDriver::Outcome::unrecorded) {
      gpu.name = tree.after("/proc/driver/nvidia/gpus" / Path(address) / "information", "Model:");
    }
    gpus.push_back(std::move(gpu));
  }
  return gpus;
}

bool iommu_translates(const SystemTree& tree, const Path& device) {
  const Path group = tree.target(device / "iommu_group");
  if (!tree.exists(group)) return false;
  const std::string type = tree.text(group / "type");
  if (!type.empty()) return type.starts_with("DMA");
  return tree.pieces("/proc/cmdline", {"iommu=pt", "iommu.passthrough=1"}, " \n").empty();
}

void locate(FoundGpu& gpu, const SystemTree& tree, Platform platform) {
  if (gpu.address.empty() || platform == Platform::wsl) return;
  const Path folder = folder_of(tree, gpu.address);
  gpu.links = pcie_links(tree, folder, platform);
  gpu.iommu_translates = iommu_translates(tree, folder);
  if (const std::string node = tree.text(folder / "numa_node"); leading_number(node)) {
    gpu.numa_node = leading_count(node);
    const std::vector<int> cpus =
        cpu_list(tree.text(fmt::format("/sys/devices/system/node/node{}/cpulist", *gpu.numa_node)));
    const std::string package =
        cpus.empty() ? ""
                     : tree.text(fmt::format(
                           "/sys/devices/system/cpu/cpu{}/topology/physical_package_id", cpus[0]));
    if (leading_number(package)) gpu.socket = leading_count(package);
  }
  // Older drivers do not say what is at the far end of an NVLink.
  for (std::string& peer : gpu.nvlinks) {
    if (peer.starts_with("ffff") || is_nvidia(tree, peer, "0x068")) peer = "switch";
  }
}

/// The driver knows the GPU's own link also where the kernel does not, and its most is that of the
/// card and the slot together.
void add_own_link(FoundGpu& gpu, Answers& answers) {
  if (gpu.links.empty()) gpu.links.push_back({.device = gpu.address});
  PcieLink& link = gpu.links.back();
  if (const PcieSlot now = answers.slot(""); now.lanes > 0) link.now = now;
  const PcieSlot most = answers.slot("most-");
  if (link.device_most.lanes == 0) link.device_most.lanes = most.lanes;
  if (most.generation > 0) link.device_most.generation = most.generation;
}

}  // namespace

void add_gpus(System& system, const SystemTree& tree, const std::string& nvml_answers) {
  std::map<std::string, Answers> subjects = by_subject(nvml_answers);
  system.driver = driver_from(subjects["driver"]);
  if (system.driver.outcome == GpuDriver::Outcome::absent && !tree.live() &&
      !tree.exists("/recorded/nvml")) {
    system.driver.outcome = GpuDriver::Outcome::unrecorded;
  }
  if (system.driver.outcome != GpuDriver::Outcome::answered) {
    system.gpus = gpus_on_the_bus(tree, system.driver);
    for (FoundGpu& gpu : system.gpus) locate(gpu, tree, system.platform);
    return;
  }
  for (auto& [subject, answers] : subjects) {
    if (!leading_number(subject)) continue;
    FoundGpu gpu = gpu_from(leading_count(subject), answers);
    locate(gpu, tree, system.platform);
    add_own_link(gpu, answers);
    system.gpus.push_back(std::move(gpu));
  }
  std::ranges::sort(system.gpus, {}, &FoundGpu::index);
}

}  // namespace stepsim::calibrate
