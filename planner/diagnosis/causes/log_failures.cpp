#include <fmt/format.h>

#include <array>

#include "planner/diagnosis/causes/causes.hpp"

namespace stepsim::planner::diagnosis {
namespace {

struct Reading {
  Symptom symptom;
  const char* cause;
  Certainty certainty;
  const char* meaning;
  const char* fix;
  const char* check;
};

constexpr auto readings = std::to_array<Reading>({
    {Symptom::shared_memory_full, "shared-memory", Certainty::shown,
     "Loader workers and NCCL pass data through /dev/shm, and did not get the room there. Docker "
     "gives it only 64 MB by default.",
     "Start the container with --shm-size=16g or --ipc=host, or use fewer loader workers.",
     "df -h /dev/shm"},
    {Symptom::storage_not_resizable, "shared-memory", Certainty::suspected,
     "A loader worker could not resize a batch in shared memory. That usually means that the "
     "samples of a batch differ in shape, or that the collate function miscounts them; less often, "
     "that /dev/shm is small.",
     "Run once with no loader workers, which shows the real error.", "df -h /dev/shm"},
    {Symptom::gpu_out_of_memory, "out-of-memory", Certainty::shown,
     "A GPU's memory ran out. The check shows whether another process holds some of it.",
     "Use a smaller micro-batch with more accumulation, then gradient checkpointing, then "
     "sharding. Given the job's files, stepsim explain simulates each.",
     "nvidia-smi --query-compute-apps=pid,name,used_memory --format=csv"},
    {Symptom::host_out_of_memory, "host-out-of-memory", Certainty::shown,
     "The host's RAM, or the container's share of it, ran out.",
     "Ask for more RAM, offload less, or use fewer loader workers.",
     "free -h; cat /sys/fs/cgroup/memory.max"},
    {Symptom::killed, "host-out-of-memory", Certainty::suspected,
     "A process was killed without an error of its own, which the kernel does when the host's RAM "
     "runs out.",
     "Ask for more RAM, offload less, or use fewer loader workers.",
     "sudo dmesg -T | grep -i 'killed process'"},
    {Symptom::gpu_error, "bad-gpu", Certainty::shown, "The driver reports a fault of the hardware.",
     "Leave that card out with CUDA_VISIBLE_DEVICES, and reseat or replace it.",
     "sudo dmesg -T | grep -i xid"},
    {Symptom::data_parallel, "data-parallel", Certainty::shown,
     "That comes from nn.DataParallel: one process that copies all weights to the other GPUs in "
     "every pass.",
     "Start the job with `torchrun --nproc_per_node N` in place of `python`.", ""},
    {Symptom::too_many_workers, "too-few-cores", Certainty::shown,
     "The process may use fewer CPU cores than it has loader workers.",
     "Give the job more cores (Slurm: --cpus-per-task), or use fewer workers.",
     "nproc; cat /sys/fs/cgroup/cpu.max"},
});

Finding suspicion(std::string cause, std::string evidence, std::string fix, std::string check) {
  return {.cause = std::move(cause),
          .evidence = std::move(evidence),
          .fix = std::move(fix),
          .certainty = Certainty::suspected,
          .check = std::move(check)};
}

/// A time-out is where ranks waited, not why. How far the job had come tells the likeliest reason.
std::vector<Finding> of_timeout(const Symptoms& log, const Sighting& timeout) {
  constexpr double first_collectives = 10;
  const std::string seen = quoted(timeout) + ": ranks waited for one that did not come.";
  const std::optional<double> number = log.timed_out_collective;
  const bool trained = log.find(Symptom::training) || number.value_or(0) > first_collectives;
  std::vector<Finding> findings;
  if (!trained && log.find(Symptom::preprocessing)) {
    findings.push_back(suspicion(
        "preprocessing", seen + " The first rank may still have been preprocessing the dataset.",
        "Preprocess once and reuse the result, or raise ddp_timeout.",
        "py-spy dump --pid RANK_0_PID"));
  }
  if (!trained) {
    findings.push_back(suspicion(
        "acs-iommu",
        seen + " The log shows no step before it. ACS or the IOMMU may block direct copies between "
               "GPUs: the job then runs with NCCL_P2P_DISABLE=1.",
        "Turn ACS off, and set the IOMMU to off or pass-through.", "stepsim doctor"));
  }
  if (trained || !number) {
    findings.push_back(suspicion(
        "rank-mismatch",
        seen + " The ranks may not run the same collectives: one has fewer batches, skips a step, "
               "or evaluates or saves alone. Compare their stacks while the job hangs.",
        "Give every rank the same number of batches and the same collective calls.",
        "py-spy dump --pid PID_OF_EACH_RANK"));
  }
  return findings;
}

}  // namespace

std::string quoted(const Sighting& sighting) {
  return fmt::format("{} says \"{}\"", sighting.place, sighting.line);
}

std::vector<Finding> log_findings(const Symptoms& log, const Subject* job,
                                  std::vector<std::string>& notes) {
  std::vector<Finding> findings;
  bool died = false;
  for (const auto& [symptom, cause, certainty, meaning, fix, check] : readings) {
    const Sighting* const sighting = log.find(symptom);
    if (!sighting || (!findings.empty() && findings.back().cause == cause)) continue;
    if (symptom == Symptom::killed && died) continue;  // The launcher kills the other ranks.
    if (symptom == Symptom::data_parallel && job && job->training().strategy == Strategy::dp)
      continue;
    died = died || (symptom != Symptom::data_parallel && symptom != Symptom::too_many_workers);
    findings.push_back({.cause = cause,
                        .evidence = fmt::format("{}. {}", quoted(*sighting), meaning),
                        .fix = fix,
                        .certainty = certainty,
                        .check = check});
    if (symptom == Symptom::gpu_out_of_memory && log.fragmented) {
      Finding& finding = findings.back();
      finding.evidence +=
          " PyTorch held more unused memory than it was asked for, but in pieces too small.";
      finding.fix.insert(
          0, "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, which may be enough. ");
    }
  }
  const auto append = [&](const std::vector<Finding>& more) {
    findings.insert(findings.end(), more.begin(), more.end());
  };
  if (const Sighting* timeout = log.find(Symptom::collective_timeout); timeout && !died)
    append(of_timeout(log, *timeout));
  append(extension_findings(log, notes));
  append(transport_findings(log, job, notes));
  if (!job && log.last == Symptom::preprocessing) {
    findings.push_back(
        {.cause = "preprocessing",
         .evidence = quoted(*log.find(Symptom::preprocessing)) +
                     ", and no step follows. This is start-up: the CPU preprocesses the dataset, "
                     "and more GPUs cannot speed that up.",
         .fix = "Preprocess once, save the result (LLaMA-Factory: `tokenized_path`), and reuse it.",
         .check = "nproc; cat /sys/fs/cgroup/cpu.max"});
  }
  return findings;
}

}  // namespace stepsim::planner::diagnosis
