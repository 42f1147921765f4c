#include <fmt/format.h>

#include <algorithm>

#include "core/quantity_text.hpp"
#include "planner/diagnosis/suspects/gap.hpp"

namespace stepsim::planner::diagnosis {
namespace {

using Suspects = std::vector<Suspect>;

Range<double> sample_times(const Gap& gap) { return {1e-7, 100 * gap.run().step_time.value()}; }

void add_cores(const Gap& gap, Suspects& suspects) {
  const Subject& job = gap.job();
  const int ranks = is_one_process(job.training()) ? 1 : *job.cluster().gpus_per_node;
  Suspect suspect{
      "too-few-cores", "", "taskset -cp PID_OF_EACH_RANK; cat /sys/fs/cgroup/cpu.max",
      "Give each rank cores of its own: ask the scheduler for them, and reset the affinity."};
  std::vector<Edit> edits;
  for (int cores = 1; cores < *job.cluster().cpu_cores; cores *= 2)
    edits.emplace_back([cores](Scenario& scenario) { scenario.cluster.cpu_cores = cores; });
  if (edits.empty()) return;
  const std::size_t nearest = gap.nearest(edits);
  suspect.edit = edits[nearest];
  suspect.evidence = fmt::format(
      "If {} {} (cluster.cpu_cores={})", ranks > 1 ? "the ranks share" : "the job has only",
      nearest == 0 ? "one core" : fmt::format("{} cores", 1 << nearest), 1 << nearest);
  const std::size_t before = suspects.size();
  add_if_it_accounts(gap, suspect, suspects);
  const int processes = ranks * (1 + *job.data().workers);
  if (suspects.size() > before || processes == 1) return;

  const auto on_one_core = [](double seconds) -> Edit {
    return [seconds](Scenario& scenario) {
      scenario.cluster.cpu_cores = 1;
      scenario.data.cpu_per_sample = Seconds{seconds};
    };
  };
  if (const std::optional<double> seconds = gap.solve(sample_times(gap), on_one_core)) {
    suspect.evidence = fmt::format(
        "If the job's {} processes share one core, {} of CPU work a sample would account for it.",
        processes, text_of(Seconds{*seconds}));
    suspect.edit = on_one_core(*seconds);
    suspects.push_back(std::move(suspect));
  }
}

void add_sample_time(const Gap& gap, Setting<Seconds> Data::*key, Suspect suspect,
                     Suspects& suspects) {
  const auto taking = [key](double seconds) -> Edit {
    return [=](Scenario& scenario) { scenario.data.*key = Seconds{seconds}; };
  };
  const std::optional<double> seconds = gap.solve(sample_times(gap), taking);
  if (!seconds) return;
  suspect.evidence = fmt::format("{} a sample {} would account for it.", text_of(Seconds{*seconds}),
                                 suspect.evidence);
  suspect.edit = taking(*seconds);
  suspects.push_back(std::move(suspect));
}

/// DeepSpeed's launcher leaves OMP_NUM_THREADS unset, and every rank then takes all cores.
void add_threads(const Gap& gap, Suspects& suspects) {
  const Subject& job = gap.job();
  const Seconds optimizer = job.result().breakdown[Cause::cpu_optimizer];
  constexpr double worst_slowdown = 30;
  if (optimizer * worst_slowdown < gap.of_a_step() || job.training().cpu_threads.stated()) return;
  add_if_it_accounts(
      gap,
      {"too-few-cores", "If the offloaded optimizer has one thread a rank, as torchrun gives it",
       "tr '\\0' '\\n' < /proc/PID/environ | grep OMP_NUM_THREADS",
       "Set OMP_NUM_THREADS to the cores over the ranks.",
       [](Scenario& scenario) { scenario.training.cpu_threads = 1; }},
      suspects);
  if (*job.cluster().gpus_per_node == 1) return;
  suspects.push_back(
      {"oversubscribed-threads",
       fmt::format(
           "An offloaded optimizer that takes {} in place of {} would account for it. It slows "
           "down where each rank starts a thread for every core, as under `deepspeed`.",
           text_of(optimizer + gap.of_a_step()), text_of(optimizer)),
       "ps -o nlwp= -p PID; nproc; cat /sys/fs/cgroup/cpu.max",
       "Set OMP_NUM_THREADS to the cores over the ranks, or pass --bind_cores_to_rank."});
}

}  // namespace

void add_host_suspects(const Gap& gap, Suspects& suspects) {
  add_threads(gap, suspects);
  if (std::ranges::count(suspects, "too-few-cores", &Suspect::cause) == 0) add_cores(gap, suspects);
  // Where the scenario says what a sample costs, that is no unknown.
  const Data& data = gap.job().data();
  if (data.host_per_sample->value() > 0 && !suspects.empty()) return;
  add_sample_time(
      gap, &Data::cpu_per_sample,
      {"input-pipeline", "of loading, on the CPU or from a slow disk,",
       "py-spy top --subprocesses --pid PID",
       "Use more loader workers, keep them between epochs, and put the data on a local SSD."},
      suspects);
  add_sample_time(gap, &Data::host_per_sample,
                  {"host-bound", "of Python in the training loop, the model or the loss",
                   "py-spy top --pid PID", "Vectorise that code, or move it into the loader."},
                  suspects);
}

}  // namespace stepsim::planner::diagnosis
