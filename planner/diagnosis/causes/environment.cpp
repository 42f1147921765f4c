#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "core/words.hpp"
#include "planner/diagnosis/causes/causes.hpp"

namespace stepsim::planner::diagnosis {
namespace {

std::string value_of(const Subject& job, std::string_view variable) {
  const auto found = job.facts().files.environment.find(variable);
  return found == job.facts().files.environment.end() ? "" : lower_case(found->second.value);
}

void add_debugging(const Subject& job, std::vector<Finding>& findings) {
  const auto add = [&](const std::string& variable, std::string_view value,
                       std::string_view effect) {
    if (value_of(job, variable) != value) return;
    findings.push_back(
        {.cause = "extra-syncs",
         .evidence = fmt::format("{}, which is for debugging: {}. Its cost is not simulated.",
                                 *job.setting_of(variable), effect),
         .fix = fmt::format("Unset {}.", variable),
         .file_changes = {{"environment." + variable, "null"}}});
  };
  add("CUDA_LAUNCH_BLOCKING", "1",
      "Python waits for every kernel to end before it starts the next");
  if (job.cluster().gpus() > 1)
    add("TORCH_DISTRIBUTED_DEBUG", "detail", "all ranks meet on the CPU before every collective");
}

void add_threads(const Subject& job, std::vector<Finding>& findings) {
  const Cluster& cluster = job.cluster();
  const int ranks = is_one_process(job.training()) ? 1 : *cluster.gpus_per_node;
  int threads = job.stated().training.cpu_threads.value_or(0);
  const std::string written = value_of(job, "OMP_NUM_THREADS");
  std::from_chars(written.data(), written.data() + written.size(), threads);
  const long long all = static_cast<long long>(threads) * ranks;
  // Cores may be counted with or without their second hardware thread.
  const long long room = (cluster.cpu_cores.stated() ? 1LL : 2LL) * *cluster.cpu_cores;
  if (threads <= 1 || all <= room) return;

  const int fair = std::max(1, *cluster.cpu_cores / ranks);
  const bool known = cluster.cpu_cores.stated();
  findings.push_back(
      {.cause = "oversubscribed-threads",
       .evidence = fmt::format(
           "{}: {} threads in all, for {} cores{}. Threads without a core hold up the others, "
           "whenever the job computes on the CPU. That cost is not simulated.",
           job.setting_of("OMP_NUM_THREADS")
               .value_or(fmt::format("Each rank has {} threads", threads)),
           all, *cluster.cpu_cores, known ? "" : " on a usual host"),
       .fix = fmt::format("Set OMP_NUM_THREADS to the cores over the ranks: {}.", fair),
       .certainty = known ? Certainty::shown : Certainty::suspected,
       .check = known ? "" : "nproc; cat /sys/fs/cgroup/cpu.max",
       .kind = known || offloads_state(job.training()) ? FindingKind::fault : FindingKind::advice,
       .file_changes = {{"environment.OMP_NUM_THREADS", std::to_string(fair)}}});
}

}  // namespace

std::vector<Finding> environment_findings(const Subject& job) {
  std::vector<Finding> findings;
  add_debugging(job, findings);
  add_threads(job, findings);
  return findings;
}

}  // namespace stepsim::planner::diagnosis
