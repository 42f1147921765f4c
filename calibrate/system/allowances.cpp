#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "calibrate/system/parts.hpp"
#include "core/words.hpp"

namespace stepsim::calibrate {
namespace {

using Path = SystemTree::Path;

/// This process's cgroup and all above it, in both versions. In a container the lower ones may not
/// exist, and the top of the mount is then its own.
std::vector<Path> cgroups(const SystemTree& tree, const std::string& controller) {
  const Path mount = "/sys/fs/cgroup";
  std::set<Path> folders{mount, mount / controller};
  for (const std::string& line : split(tree.text("/proc/self/cgroup"), "\n")) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && std::ranges::count(split(controllers, ","), controller) == 0) {
      continue;
    }
    Path folder = controllers.empty() ? mount : mount / controllers;
    folders.insert(folder);
    for (const std::string& name : split(line.substr(second + 1, 4096), "/")) {
      folders.insert(folder /= name);
    }
  }
  return {folders.begin(), folders.end()};
}

/// In CPUs; zero where there is none.
double quota_of(const SystemTree& tree, const Path& cgroup) {
  std::vector<std::string> words = split(tree.text(cgroup / "cpu.max"), " ");
  if (words.size() != 2) {
    words = {tree.text(cgroup / "cpu.cfs_quota_us"), tree.text(cgroup / "cpu.cfs_period_us")};
  }
  const double period = leading_number(words[1]).value_or(0);
  return period >= 1 ? leading_number(words[0]).value_or(0) / period : 0;
}

/// Lowers what is usable to `limit`, unless that is zero.
template <class Allowance>
void hold_to(Allowance& allowance, decltype(Allowance::usable) limit, const char* reason) {
  const decltype(limit) none{};
  if (limit <= none || (allowance.usable > none && limit >= allowance.usable)) return;
  allowance.usable = limit;
  allowance.limited_by = reason;
}

std::string topology_of(const SystemTree& tree, int cpu, const char* file) {
  return tree.text(fmt::format("/sys/devices/system/cpu/cpu{}/topology/{}", cpu, file));
}

std::optional<Bytes> memory_line(const SystemTree& tree, const char* key) {
  const auto kibibytes = leading_number(tree.after("/proc/meminfo", key));
  return kibibytes ? std::optional(*kibibytes * kib) : std::nullopt;
}

Bytes slurm_memory(const Variables& variables) {
  if (const auto all = leading_number(variables["SLURM_MEM_PER_NODE"])) return *all * mib;
  return leading_number(variables["SLURM_MEM_PER_CPU"]).value_or(0) *
         leading_count(variables["SLURM_CPUS_ON_NODE"]) * mib;
}

/// "size free", in bytes, as statvfs gives them.
std::string shm_space(const SystemTree& tree) {
  std::error_code failure;
  const auto space = std::filesystem::space("/dev/shm", failure);
  return !tree.live() || failure ? "" : fmt::format("{} {}", space.capacity, space.available);
}

void add_shm(RamAllowance& ram, const SystemTree& tree) {
  const auto words = split(tree.recorded("shm", [&] { return shm_space(tree); }), " \n");
  if (words.size() == 2 && leading_number(words[0]).value_or(0) > 0) {
    ram.shm = Bytes{leading_number(words[0]).value_or(0)};
    if (const auto free = leading_number(words[1])) ram.shm_free = Bytes{*free};
    return;
  }
  // A tree that was copied by other means. The kernel gives sizes in KiB.
  for (const std::string& line : split(tree.without_copy().text("/proc/mounts"), "\n")) {
    const std::size_t size = line.find("size=");
    if (line.find(" /dev/shm ") == std::string::npos) continue;
    const auto stated = leading_number(size == std::string::npos ? "" : line.substr(size + 5));
    if (stated.value_or(0) > 0) ram.shm = stated.value_or(0) * kib;
  }
}

}  // namespace

CpuAllowance read_cpu(const SystemTree& tree, const System& system) {
  const std::vector<int> online = cpu_list(tree.text("/sys/devices/system/cpu/online"));
  std::vector<int> allowed = cpu_list(tree.after("/proc/self/status", "Cpus_allowed_list:"));
  if (!online.empty()) {
    std::erase_if(allowed, [&](int cpu) { return !std::ranges::binary_search(online, cpu); });
  }
  if (allowed.empty()) allowed = online;

  std::set<std::string> cores;
  for (const int cpu : allowed) {
    const std::string siblings = topology_of(tree, cpu, "thread_siblings_list");
    cores.insert(siblings.empty() ? std::to_string(cpu) : siblings);
  }
  std::set<std::string> sockets;
  for (const int cpu : online) sockets.insert(topology_of(tree, cpu, "physical_package_id"));
  sockets.erase("");

  CpuAllowance cpu{.installed = static_cast<int>(std::max(online.size(), allowed.size())),
                   .in_affinity = static_cast<int>(allowed.size()),
                   .cores_in_affinity = static_cast<int>(cores.size()),
                   .sockets = static_cast<int>(sockets.size()),
                   .numa_nodes = static_cast<int>(
                       cpu_list(tree.text("/sys/devices/system/node/online")).size())};
  cpu.usable = cpu.installed;

  // srun and mpirun bind each of their processes to its own share.
  const Variables& variables = system.variables;
  const double processes = std::max({1, leading_count(variables["SLURM_STEP_TASKS_PER_NODE"]),
                                     leading_count(variables["OMPI_COMM_WORLD_LOCAL_SIZE"])});
  hold_to(cpu, leading_count(variables["SLURM_CPUS_ON_NODE"]), "Slurm's allotment");
  hold_to(cpu, processes * cpu.in_affinity, "the CPU affinity");
  const double whole_cores =
      cpu.in_affinity == 0 ? cpu.usable : cpu.usable * cpu.cores_in_affinity / cpu.in_affinity;
  for (const Path& cgroup : cgroups(tree, "cpu")) {
    hold_to(cpu, quota_of(tree, cgroup), "the cgroup's CPU quota");
  }
  // A quota is of time, which may be spent on as many different cores.
  const double usable_cores = whole_cores > 0 ? std::min(whole_cores, cpu.usable) : cpu.usable;
  cpu.cores = cpu.usable > 0 ? static_cast<int>(std::clamp(std::round(usable_cores), 1.0, 1e5)) : 0;
  return cpu;
}

RamAllowance read_ram(const SystemTree& tree, const System& system) {
  RamAllowance ram{.installed = memory_line(tree, "MemTotal:").value_or(Bytes{})};
  ram.usable = ram.installed;
  if (system.platform == Platform::wsl) ram.limited_by = "WSL2's cap";
  ram.available = memory_line(tree, "MemAvailable:");
  const auto leave = [&](Bytes room) {
    ram.available = std::max(Bytes{}, std::min(ram.available.value_or(room), room));
  };

  if (const Bytes allotted = slurm_memory(system.variables); allotted > Bytes{}) {
    hold_to(ram, allotted, "Slurm's allotment");
    leave(allotted);
  }
  for (const Path& cgroup : cgroups(tree, "memory")) {
    for (const char* file : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      const Bytes limit{tree.number(cgroup / file).value_or(0)};
      if (limit <= Bytes{} || limit.value() > 0x1p60) continue;  // Version 1's "no limit".
      hold_to(ram, limit, "the cgroup's memory limit");
      // The page cache counts against the limit too, but gives way.
      Bytes held;
      for (const std::string& line : tree.pieces(cgroup / "memory.stat", {"anon ", "total_rss "})) {
        held += Bytes{leading_number(line.substr(line.find(' '))).value_or(0)};
      }
      leave(limit - held);
    }
  }
  add_shm(ram, tree);
  return ram;
}

}  // namespace stepsim::calibrate
