#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "calibrate/checks/check.hpp"
#include "core/quantity_text.hpp"

namespace stepsim::calibrate {
namespace {

std::string cpus_text(const CpuAllowance& cpu) {
  if (cpu.limited_by.empty()) {
    return fmt::format("the machine has {} CPU{}", cpu.installed, cpu.installed == 1 ? "" : "s");
  }
  return fmt::format("{} allows {:.3g} of the machine's {} CPUs", cpu.limited_by, cpu.usable,
                     cpu.installed);
}

std::string more_cpus(const CpuAllowance& cpu) {
  if (cpu.limited_by.starts_with("Slurm")) return "Ask Slurm for more with --cpus-per-task";
  if (cpu.limited_by.ends_with("quota")) return "Raise the container's CPU limit (docker --cpus)";
  if (cpu.limited_by.empty()) return "Use a machine with more cores";
  return "Widen the affinity (taskset, mpirun --bind-to none, Slurm's --cpus-per-task)";
}

std::string ram_text(const RamAllowance& ram) {
  if (ram.limited_by.empty()) return "the machine has " + text_of(ram.usable);
  return fmt::format("{} is {}", ram.limited_by, text_of(ram.usable));
}

std::string more_ram(const RamAllowance& ram) {
  if (ram.limited_by.starts_with("Slurm")) return "Ask Slurm for more with --mem";
  if (ram.limited_by.starts_with("WSL2")) {
    return "WSL2 gets half of the PC's RAM by default: raise memory= under [wsl2] in "
           "%UserProfile%\\.wslconfig, and run wsl --shutdown";
  }
  return ram.limited_by.empty() ? "Add RAM" : "Raise the container's limit (docker --memory)";
}

int loader_workers(const Patient& patient) {
  return patient.job ? patient.job->data.workers.value_or(0) : 0;
}

void check_preprocessing(const Patient& patient, int stated_threads, CheckOutcome& outcome) {
  if (!patient.job) return;
  const CpuAllowance& cpu = patient.system.cpu;
  const Preprocess& preprocess = patient.job->data.preprocess;
  if (!preprocess.processes.stated() || preprocess.cached == true) return;
  const int processes =
      *preprocess.processes * (preprocess.every_rank == true ? patient.ranks() : 1);
  const int threads =
      preprocess.threads.stated() ? *preprocess.threads : std::max(1, stated_threads);
  if (1.0 * processes * threads <= std::ceil(cpu.usable)) return;
  outcome.show(
      "too-few-cores",
      fmt::format("Preprocessing runs {} processes with {} thread{} each, but {}.", processes,
                  threads, threads == 1 ? "" : "s", cpus_text(cpu)),
      fmt::format("{}, or preprocess once with {} single-threaded processes (num_proc) and "
                  "save the result.",
                  more_cpus(cpu), std::max(1.0, std::floor(cpu.usable))));
}

}  // namespace

CheckOutcome check_cores(const Patient& patient) {
  const CpuAllowance& cpu = patient.system.cpu;
  const Variables& variables = patient.system.variables;
  if (cpu.usable <= 0) return {.unchecked = "/sys/devices/system/cpu cannot be read"};

  // PyTorch lets MKL's variable beat OpenMP's.
  const char* const name =
      leading_count(variables["MKL_NUM_THREADS"]) > 0 ? "MKL_NUM_THREADS" : "OMP_NUM_THREADS";
  const bool by_job = patient.job && patient.job->training.cpu_threads.stated();
  const int stated = by_job ? *patient.job->training.cpu_threads : leading_count(variables[name]);
  const int ranks = patient.ranks();
  const int threads = std::max(1, stated);
  const int workers = loader_workers(patient);
  const double wanted = 1.0 * ranks * (threads + workers);
  const int each = std::max(1, static_cast<int>(cpu.usable / ranks));
  const int fitting_workers = std::min(workers, each - 1);
  const std::string set_threads = fmt::format(
      "\nexport {}={}", name, std::min(stated > 0 ? stated : each, each - fitting_workers));

  CheckOutcome outcome;
  if (wanted > std::ceil(cpu.usable)) {
    std::string load = stated == 0 ? "1 thread"
                       : by_job    ? fmt::format("{} threads", threads)
                                : fmt::format("the threads of {}", variable_text(variables, name));
    if (workers > 0)
      load += fmt::format(" and {} loader worker{}", workers, workers == 1 ? "" : "s");
    std::string fix = more_cpus(cpu);
    if (fitting_workers < workers) {
      fix += fmt::format(", or lower the loader's num_workers to {}", fitting_workers);
    }
    fix += threads > each - fitting_workers
               ? (fitting_workers < workers ? " and run:" : ", or run:") + set_threads
               : ".";
    outcome.show("too-few-cores",
                 fmt::format("{} with {} {} {} CPUs, but {}. They take turns, and the GPUs wait.",
                             ranks == 1 ? "One process"
                                        : fmt::format("{} processes, one a GPU, each", ranks),
                             load, ranks == 1 ? "wants" : "want", wanted, cpus_text(cpu)),
                 fix);
  } else if (stated == 0 && cpu.cores_in_affinity >= 2 * cpu.usable) {
    outcome.suspect(
        "too-few-cores",
        fmt::format("OMP_NUM_THREADS is not set, so PyTorch may start a thread for each "
                    "of the {} cores that it sees, but {}. torchrun sets it to 1 for "
                    "several processes; plain python does not.",
                    cpu.cores_in_affinity, cpus_text(cpu)),
        "Give each process its share:" + set_threads,
        "python -c 'import torch; print(torch.get_num_threads())'");
  }
  check_preprocessing(patient, stated, outcome);
  return outcome;
}

CheckOutcome check_ram(const Patient& patient) {
  const RamAllowance& ram = patient.system.ram;
  if (ram.usable <= Bytes{}) return {.unchecked = "/proc/meminfo cannot be read"};
  CheckOutcome outcome;
  const Bytes available = ram.available.value_or(ram.usable);
  const std::string free_some = "End what else holds RAM here, or wait for it.";
  if (patient.job_ram) {
    const Bytes need = *patient.job_ram;
    const std::string needs = fmt::format("The job needs about {} of RAM a node", text_of(need));
    if (need > ram.usable) {
      outcome.show("too-little-ram", fmt::format("{}, but {}.", needs, ram_text(ram)),
                   more_ram(ram) + ". Or offload less, or use fewer loader workers.");
    } else if (need > available) {
      outcome.show("too-little-ram",
                   fmt::format("{}, and only {} of {} is available now.", needs, text_of(available),
                               text_of(ram.usable)),
                   free_some);
    }
    return outcome;
  }

  // Each process holds PyTorch and CUDA, and weights pass through RAM on their way to a GPU.
  Bytes largest;
  for (const FoundGpu& gpu : patient.system.gpus) largest = std::max(largest, gpu.memory);
  const Bytes least = 2.0 * patient.ranks() * gib;
  const std::string with_job = "stepsim doctor job.yaml";
  if (ram.usable < least) {
    outcome.suspect("too-little-ram",
                    fmt::format("PyTorch and CUDA take about 2 GiB of RAM for each process, {} in "
                                "all, but {}.",
                                text_of(least), ram_text(ram)),
                    more_ram(ram) + '.', with_job);
  } else if (!ram.limited_by.empty() && ram.usable < 0.9 * largest) {
    outcome.suspect(
        "too-little-ram",
        fmt::format("One GPU holds {}, but {}. Loading or offloading a model that fills "
                    "the GPU may get the job killed.",
                    text_of(largest), ram_text(ram)),
        more_ram(ram) + '.', with_job);
  } else if (available < least && available < 0.25 * ram.usable) {
    outcome.show("too-little-ram",
                 fmt::format("Only {} of {} of RAM is available now.", text_of(available),
                             text_of(ram.usable)),
                 free_some);
  }
  return outcome;
}

CheckOutcome check_shared_memory(const Patient& patient) {
  const System& system = patient.system;
  if (!system.ram.shm) return {.unchecked = "the size of /dev/shm cannot be read"};
  const Bytes size = *system.ram.shm;
  const Bytes free = system.ram.shm_free.value_or(size);
  const int workers = loader_workers(patient);
  if (patient.job && workers == 0 && patient.ranks() == 1) return {};

  // A loader keeps two batches ahead for each worker, beside the one in use.
  Bytes batches;
  if (workers > 0) {
    const Scenario& job = *patient.job;
    batches = (2.0 * workers + 1) * patient.ranks() * *job.training.micro_batch *
              job.data.bytes_per_sample.value_or({});
  }
  CheckOutcome outcome;
  const Bytes advised = 1e9 * Bytes{1};  // NVIDIA's advice for NCCL in containers is 1 GB.
  if (free >= std::max(batches, advised)) return outcome;

  const double gibibytes = std::ceil(std::max(8.0, 2 * batches / gib));
  const bool full = size >= std::max(batches, advised);
  outcome.show(
      "shared-memory",
      fmt::format(
          "/dev/shm has {}{}. Loader workers hand over their batches there{}, and NCCL "
          "keeps buffers there. When it is full, they die with \"Bus error\" or \"No space "
          "left on device\".",
          full ? fmt::format("only {} free of ", text_of(free)) : "only ", text_of(size),
          batches >= mib ? fmt::format(" ({} at a time for this job)", text_of(batches)) : ""),
      full ? "See what ended jobs have left there:\nls -lhS /dev/shm"
      : system.container || size == 64 * mib
          ? fmt::format(
                "Start the container with --shm-size={}g or --ipc=host. On Kubernetes, mount "
                "an emptyDir with medium: Memory at /dev/shm.",
                gibibytes)
          : fmt::format("Make it larger:\nsudo mount -o remount,size={}G /dev/shm", gibibytes));
  return outcome;
}

}  // namespace stepsim::calibrate
