#include <fmt/format.h>

#include <algorithm>

#include "core/quantity_text.hpp"
#include "planner/diagnosis/causes/causes.hpp"

namespace stepsim::planner::diagnosis {
namespace {

int processes(const Subject& job) {
  return is_one_process(job.training()) ? 1 : *job.cluster().gpus_per_node;
}

int cores_of_a_rank(const Subject& job) {
  return std::max(1, *job.cluster().cpu_cores / processes(job));
}

/// With the fewest workers that do what the cores allow.
std::optional<Variant> with_more_workers(const Subject& job, Scenario scenario) {
  const int most = std::max(1, cores_of_a_rank(job) - 1);
  std::vector<Scenario> candidates;
  for (int workers = std::max(1, *job.data().workers); workers < 2 * most; workers *= 2) {
    scenario.data.workers = std::min(workers, most);
    candidates.push_back(scenario);
  }
  return fastest(job, candidates);
}

void add_host_bound(const Subject& job, Leads& leads) {
  const Data& data = job.data();
  if (data.host_per_sample->value() == 0) return;
  Scenario moved = job.stated();
  moved.data.cpu_per_sample = *data.cpu_per_sample + *data.host_per_sample;
  moved.data.host_per_sample = Seconds{0};
  Lead lead{"host-bound", Weight::waste,
            fmt::format("The training process itself spends {} of CPU time on each sample, so the "
                        "step waits for input and the GPU is idle {} of the time. No faster GPU, "
                        "link or loader worker helps that code. If the figure was worked back from "
                        "a run, that run's time is no prediction.",
                        text_of(*data.host_per_sample),
                        share_text(1 - job.result().gpu_busy / job.result().step_time))};
  if (auto best = with_more_workers(job, moved)) {
    std::string fix = fmt::format(
        "Vectorise that code, or move it into the loader. The gain is that of moving it, with {} "
        "workers a rank; the GPU's own work takes only {} a step.",
        *best->scenario.data.workers, text_of(job.result().gpu_busy));
    lead.offer(std::move(best), std::move(fix));
  }
  if (lead.ways.empty() || gain_of(job, lead, lead.ways.front()) <= least_gain_of_waste) {
    Scenario faster = job.stated();
    faster.data.host_per_sample = *data.host_per_sample / 2;
    lead.offer(fastest(job, {faster}),
               "Vectorise that code. The gain is that of halving its time.");
  }
  leads.push_back(std::move(lead));
}

void add_loader(const Subject& job, Leads& leads) {
  const Data& data = job.data();
  if (data.cpu_per_sample->value() > 0) {
    Lead lead{"input-pipeline", Weight::waste,
              fmt::format("Loading a sample takes {} of CPU time, and each rank has {} loader "
                          "workers for it. The GPU waits for input {} of the step.",
                          text_of(*data.cpu_per_sample), *data.workers,
                          share_text(job.idle_share(Cause::input)))};
    if (auto best = with_more_workers(job, job.stated())) {
      std::string fix = fmt::format(
          "Use {} loader workers a rank (num_workers), and keep them "
          "between epochs (persistent_workers).",
          *best->scenario.data.workers);
      lead.offer(std::move(best), std::move(fix));
    }
    leads.push_back(std::move(lead));
  }
  constexpr BytesPerSecond usual_drive = 3 * gigabyte_per_second;
  if (data.bytes_per_sample->value() > 0 && *job.cluster().nvme_speed < usual_drive) {
    Scenario scenario = job.stated();
    scenario.cluster.nvme_speed = usual_drive;
    Lead lead{"input-pipeline", Weight::waste,
              fmt::format("Each sample is {} to read, from storage that gives {}.",
                          text_of(*data.bytes_per_sample), text_of(*job.cluster().nvme_speed))};
    lead.offer(fastest(job, {scenario}), "Put the data on a local NVMe drive.", Price::hardware);
    leads.push_back(std::move(lead));
  }
}

void add_threads(const Subject& job, Leads& leads) {
  const int threads = job.training().cpu_threads.value_or(0);
  if (!offloads_state(job.training()) || threads == 0 || threads >= cores_of_a_rank(job)) return;
  Scenario scenario = job.stated();
  scenario.training.cpu_threads = cores_of_a_rank(job);
  const std::optional<std::string> setting = job.setting_of("OMP_NUM_THREADS");
  Lead lead{
      "too-few-cores", Weight::waste,
      fmt::format("{}he offloaded optimizer runs on {} of a rank's {} cores, and takes {} a step.",
                  setting ? *setting + ", so t" : "T", threads, cores_of_a_rank(job),
                  text_of(job.result().breakdown[Cause::cpu_optimizer]))};
  lead.offer(fastest(job, {scenario}),
             fmt::format("Set OMP_NUM_THREADS={}, the cores of a node over its ranks.",
                         cores_of_a_rank(job)));
  leads.push_back(std::move(lead));
}

void add_cores(const Subject& job, Leads& leads) {
  const Cluster& cluster = job.cluster();
  constexpr int usual_cores_of_a_rank = 8;
  const int wanted = processes(job) * std::max(usual_cores_of_a_rank, 1 + *job.data().workers);
  const bool crowded = *cluster.cpu_cores < processes(job) * (1 + *job.data().workers);
  const bool uses_cores = offloads_state(job.training()) || job.data().cpu_per_sample->value() > 0;
  if (!cluster.cpu_cores.stated() || *cluster.cpu_cores >= wanted || !(crowded || uses_cores))
    return;
  Scenario scenario = job.stated();
  scenario.cluster.cpu_cores = wanted;
  Lead lead{"too-few-cores", Weight::waste,
            fmt::format(
                "The job's CPU cores, {} a node, must serve {} training processes{}.",
                *cluster.cpu_cores, processes(job),
                offloads_state(job.training())
                    ? " and the offloaded optimizer"
                    : fmt::format(" and {} loader workers", processes(job) * *job.data().workers))};
  lead.offer(fastest(job, {scenario}),
             fmt::format("Give the job {} cores a node (Slurm: --cpus-per-task; Docker: --cpus).",
                         wanted));
  leads.push_back(std::move(lead));
}

}  // namespace

void add_host_leads(const Subject& job, Leads& leads) {
  for (const auto add : {add_host_bound, add_loader, add_threads, add_cores}) add(job, leads);
}

}  // namespace stepsim::planner::diagnosis
