#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "calibrate/checks/check.hpp"
#include "core/quantity_text.hpp"
#include "core/words.hpp"

namespace stepsim::calibrate {
namespace {

void check_count(const Patient& patient, CheckOutcome& outcome) {
  const System& system = patient.system;
  const int visible = static_cast<int>(system.gpus.size());
  const std::string hidden =
      system.hidden_gpus == 0
          ? ""
          : fmt::format(" {} hides {}.", variable_text(system.variables, "CUDA_VISIBLE_DEVICES"),
                        system.hidden_gpus);
  const int wanted = patient.job ? *patient.job->cluster.gpus_per_node : 0;
  if (visible == 0 && system.hidden_gpus > 0) {
    outcome.show("too-few-gpus", "A job would see no GPU." + hidden,
                 "List GPUs by the numbers that nvidia-smi shows, or run:\n"
                 "unset CUDA_VISIBLE_DEVICES");
  } else if (visible < wanted) {
    outcome.show(
        "too-few-gpus",
        fmt::format("The job needs {} on each node, and sees {} here.{}",
                    wanted == 1 ? "a GPU" : fmt::format("{} GPUs", wanted),
                    visible == 0 ? "none" : std::to_string(visible), hidden),
        "Run it where it is given enough (docker run --gpus all, Slurm's --gpus-per-node), "
        "or start fewer processes.");
  } else if (system.hidden_gpus > 0) {
    outcome.notes.push_back("Only the GPUs that a job would see are checked." + hidden);
  }
}

}  // namespace

CheckOutcome check_driver(const Patient& patient) {
  using enum GpuDriver::Outcome;
  const System& system = patient.system;
  CheckOutcome outcome;
  if (system.driver.outcome == failed) {
    outcome.show("gpu-driver", fmt::format("NVIDIA's driver says \"{}\".", system.driver.failure),
                 "After an update of the driver, reboot. In a container that has lost its GPUs, "
                 "restart the container.");
    return outcome;
  }
  if (system.driver.outcome == absent && !system.gpus.empty()) {
    outcome.suspect("gpu-driver",
                    fmt::format("An NVIDIA GPU is on the PCI bus at {}, but its driver is not "
                                "loaded or libnvidia-ml.so.1 is missing, so CUDA cannot use it.",
                                system.gpus[0].address),
                    system.container ? "Start the container with --gpus all."
                                     : "Install NVIDIA's driver, and reboot.",
                    "nvidia-smi");
    return outcome;
  }
  outcome.unchecked = why_gpus_unknown(system);
  if (system.driver.outcome != silent) check_count(patient, outcome);
  for (const FoundGpu& gpu : system.gpus) {
    if (!gpu.failure.empty()) {
      outcome.show(
          "bad-gpu", fmt::format("The driver cannot reach GPU {}: \"{}\".", gpu.index, gpu.failure),
          "Look for Xid errors in dmesg, and reboot. If it happens again, check the card's "
          "power cables and riser, or tell the provider.");
    } else if (gpu.partitioned) {
      outcome.notes.push_back(fmt::format(
          "GPU {} is split by MIG: a process gets one part, and no P2P or NVLink.", gpu.index));
    }
  }
  return outcome;
}

CheckOutcome check_gpu_use(const Patient& patient) {
  CheckOutcome outcome{.unchecked = why_gpus_unknown(patient.system)};
  std::vector<std::string> uses;
  for (const FoundGpu& gpu : patient.system.gpus) {
    // A desktop's own windows stay below these.
    const GpuState& state = gpu.state;
    if (state.busy < 0.5 && state.memory_used < std::max(2.5 * gib, 0.05 * gpu.memory)) continue;
    uses.push_back(fmt::format("GPU {} is {:.0f}% busy, with {} of its {} taken", gpu.index,
                               100 * state.busy, text_of(state.memory_used), text_of(gpu.memory)));
  }
  if (uses.empty()) return outcome;
  outcome.show("busy-gpu",
               joined(uses, "; ") + ". A new job shares it, and all its GPUs wait for the slowest.",
               "Unless that is the job itself, end what nvidia-smi lists there, or choose other "
               "GPUs with CUDA_VISIBLE_DEVICES.");
  return outcome;
}

CheckOutcome check_throttling(const Patient& patient) {
  CheckOutcome outcome{.unchecked = why_gpus_unknown(patient.system)};
  for (const FoundGpu& gpu : patient.system.gpus) {
    const GpuState& state = gpu.state;
    if (state.too_hot) {
      outcome.show("bad-gpu",
                   fmt::format("GPU {} is slowing down because it is too hot.", gpu.index),
                   "Check its fans and airflow, or lower its power limit with nvidia-smi -pl.");
    }
    if (state.power_brake) {
      outcome.show("bad-gpu",
                   fmt::format("The hardware has cut the clock of GPU {} to half or less, as it "
                               "does when the power supply cannot keep up.",
                               gpu.index),
                   "Check its power cables and the power supply, or tell the provider.");
    }
    if (state.power_limit > Watts{} && state.power_limit < 0.95 * state.default_power_limit) {
      outcome.notes.push_back(fmt::format("GPU {} is held to {} of its usual {}.", gpu.index,
                                          text_of(state.power_limit),
                                          text_of(state.default_power_limit)));
    }
  }
  return outcome;
}

CheckOutcome check_gpus_alike(const Patient& patient) {
  const System& system = patient.system;
  std::map<std::string, std::vector<int>> by_name;
  for (const FoundGpu& gpu : system.gpus) {
    if (!gpu.name.empty()) by_name[gpu.name].push_back(gpu.index);
  }
  if (by_name.empty()) return {.unchecked = why_gpus_unknown(system), .applies = false};
  CheckOutcome outcome{.applies = system.gpus.size() > 1};
  if (by_name.size() == 1 || (patient.job && patient.job->cluster.gpus() == 1)) {
    return outcome;
  }
  std::vector<std::string> kinds;
  std::vector<int> most;
  kinds.reserve(by_name.size());
  for (const auto& [name, indices] : by_name) {
    kinds.push_back(fmt::format("{}: {}", gpus_text(indices), name));
    if (indices.size() > most.size()) most = indices;
  }
  std::string list;
  for (const int index : most) list.append(list.empty() ? "" : ",").append(std::to_string(index));
  outcome.show("bad-gpu",
               fmt::format("The GPUs are unlike ({}). In one job, each step waits for the slowest, "
                           "and must fit the smallest.",
                           joined(kinds, "; ")),
               "Train on those of one kind, as with:\n"
               "export CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=" +
                   list);
  return outcome;
}

}  // namespace stepsim::calibrate
