#include "calibrate/system/nvml.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <map>
#include <thread>
#include <type_traits>

#include "calibrate/descriptor.hpp"
#include "calibrate/stopwatch.hpp"
#include "calibrate/system/nvml_api.hpp"
#include "calibrate/system/tree.hpp"

namespace stepsim::calibrate {
namespace {

std::string address_of(const nvml::PciInfo& pci) {
  return fmt::format("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device);
}

/// Asks the library, and writes each answer at once.
class Interview {
 public:
  explicit Interview(int output) : output_(output) {}

  void hold() {
    library_ = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    if (!library_) library_ = dlopen("/usr/lib/wsl/lib/libnvidia-ml.so.1", RTLD_LAZY);
    if (!library_) return say("driver", "outcome", "absent");
    unsigned count = 0;
    if (!ask(nvml::init) || !ask(nvml::device_count, &count)) {
      say("driver", "failure", failure());
      return say("driver", "outcome", last_ == nvml::driver_not_loaded ? "absent" : "failed");
    }
    if (char text[nvml::text_size]{}; ask(nvml::driver_version, text, sizeof text - 1)) {
      say("driver", "version", text);
    }
    if (int cuda = 0; ask(nvml::cuda_version, &cuda)) say("driver", "cuda", cuda);

    std::map<unsigned, nvml::Device> devices;
    for (unsigned gpu = 0; gpu < count; ++gpu) {
      nvml::Device device = nullptr;
      nvml::PciInfo pci{};
      if (!ask(nvml::handle, gpu, &device) || !ask(nvml::pci_info, device, &pci)) {
        // A GPU that a cgroup denies us is another job's.
        if (last_ != nvml::no_permission) say(gpu, "failure", failure());
        continue;
      }
      devices[gpu] = device;
      say(gpu, "address", address_of(pci));
      describe(gpu, device);
      tell_state(gpu, device);
      tell_nvlinks(gpu, device);
    }
    tell_p2p(devices);
    say("driver", "outcome", "answered");
    ask(nvml::shutdown);
  }

 private:
  /// False too where the driver is older than the function.
  template <class... Arguments>
  bool ask(nvml::Call<Arguments...> call, std::type_identity_t<Arguments>... arguments) {
    const auto function = find(call);
    last_ = function ? function(arguments...) : ~nvml::success;
    return last_ == nvml::success;
  }

  template <class Signature>
  Signature* find(nvml::Function<Signature> function) {
    return reinterpret_cast<Signature*>(dlsym(library_, function.name));
  }

  std::string failure() {
    const auto explain = find(nvml::error_string);
    return explain ? explain(last_) : fmt::format("error {}", last_);
  }

  void say(const auto& subject, const char* key, const auto& value) const {
    const std::string line = fmt::format("{} {} {}\n", subject, key, value);
    if (write(output_, line.data(), line.size()) < 0) _exit(1);
  }

  void describe(unsigned gpu, nvml::Device device) {
    for (const auto& [key, call] : {std::pair{"name", nvml::name}, {"uuid", nvml::uuid}}) {
      if (char text[nvml::text_size + 1]{}; ask(call, device, text, nvml::text_size)) {
        say(gpu, key, text);
      }
    }
    for (const auto& [key, call] : {std::pair{"cuda-cores", nvml::cuda_cores},
                                    {"bus-bits", nvml::bus_width},
                                    {"limit-mw", nvml::power_limit},
                                    {"default-limit-mw", nvml::default_power_limit},
                                    {"generation", nvml::generation},
                                    {"lanes", nvml::lanes},
                                    {"most-generation", nvml::most_generation},
                                    {"most-lanes", nvml::most_lanes}}) {
      if (unsigned count = 0; ask(call, device, &count)) say(gpu, key, count);
    }
    if (int major = 0, minor = 0; ask(nvml::capability, device, &major, &minor)) {
      say(gpu, "capability", 10 * major + minor);
    }
    if (unsigned clock = 0; ask(nvml::most_clock, device, nvml::memory_clock, &clock)) {
      say(gpu, "memory-mhz", clock);
    }
    if (unsigned mode = 0, next = 0; ask(nvml::mig_mode, device, &mode, &next)) {
      say(gpu, "mig", mode);
    }
  }

  void tell_state(unsigned gpu, nvml::Device device) {
    if (nvml::MemoryV2 memory; ask(nvml::memory_v2, device, &memory)) {
      say(gpu, "memory", memory.total);
      say(gpu, "memory-used", memory.used);
    } else if (nvml::Memory older{}; ask(nvml::memory, device, &older)) {
      say(gpu, "memory", older.total);
      say(gpu, "memory-used", older.used);
    }
    if (nvml::Utilization use{}; ask(nvml::utilization, device, &use)) {
      say(gpu, "busy-percent", use.gpu);
    }
    unsigned long long events = 0;
    if (ask(nvml::clock_events, device, &events) ||
        ask(nvml::older_clock_events, device, &events)) {
      say(gpu, "clock-events", events);
    }
  }

  void tell_nvlinks(unsigned gpu, nvml::Device device) {
    for (unsigned link = 0; link < nvml::most_nvlinks; ++link) {
      unsigned state = 0;
      unsigned type = 0;
      nvml::PciInfo remote{};
      if (!ask(nvml::nvlink_state, device, link, &state)) continue;
      if (state != nvml::enabled) {
        say(gpu, "nvlink", "down");
      } else if (ask(nvml::nvlink_remote_type, device, link, &type) &&
                 type == nvml::remote_switch) {
        say(gpu, "nvlink", "switch");
      } else {
        const bool known = ask(nvml::nvlink_remote, device, link, &remote);
        say(gpu, "nvlink", known ? address_of(remote) : "unknown");
      }
    }
  }

  /// NCCL wants both reads and writes.
  void tell_p2p(const std::map<unsigned, nvml::Device>& devices) {
    for (const auto& [gpu, device] : devices) {
      for (const auto& [peer, other] : devices) {
        unsigned reads = 0;
        unsigned writes = 0;
        if (gpu != peer && ask(nvml::p2p_status, device, other, nvml::p2p_read, &reads) &&
            ask(nvml::p2p_status, device, other, nvml::p2p_write, &writes) &&
            reads != nvml::p2p_unknown) {
          say(gpu, reads == nvml::p2p_ok && writes == nvml::p2p_ok ? "p2p" : "no-p2p", peer);
        }
      }
    }
  }

  int output_;
  void* library_ = nullptr;
  nvml::Return last_ = nvml::success;
};

/// A process that is stuck must hold none of our files, or whoever reads our output waits for it.
[[noreturn]] void become_interviewer(int pipe_end) {
  const int output = fcntl(pipe_end, F_DUPFD, STDERR_FILENO + 1);
  const int nowhere = open("/dev/null", O_RDWR);
  for (int standard = 0; standard <= STDERR_FILENO; ++standard) dup2(nowhere, standard);
  for (const std::string& name : SystemTree().entries("/proc/self/fd")) {
    const int file = leading_count(name);
    if (file > STDERR_FILENO && file != output) close(file);
  }
  std::signal(SIGINT, SIG_DFL);
  Interview(output).hold();
  _exit(0);
}

}  // namespace

std::string ask_nvml(Seconds limit) {
  const Stopwatch watch;
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return {};
  const Descriptor answers(ends[0]);
  const pid_t child = fork();
  if (child == 0) become_interviewer(ends[1]);
  close(ends[1]);
  if (child < 0) return {};

  std::string text;
  std::array<char, 4096> block;
  while (watch.elapsed() < limit) {
    pollfd ready{answers.get(), POLLIN, 0};
    if (poll(&ready, 1, 20) <= 0) continue;
    const ssize_t size = read(answers.get(), block.data(), block.size());
    if (size <= 0) break;
    text.append(block.data(), size);
  }
  kill(child, SIGKILL);
  for (int tries = 0; tries < 50 && waitpid(child, nullptr, WNOHANG) == 0; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return text;
}

}  // namespace stepsim::calibrate
