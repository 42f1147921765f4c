#include "planner/diagnosis/causes/preprocessing.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/quantity_text.hpp"

namespace stepsim::planner::diagnosis {
namespace {

const Written* setting(const Subject& job, std::string_view name) {
  const auto found = job.facts().files.settings.find(name);
  return found == job.facts().files.settings.end() ? nullptr : &found->second;
}

const Written* overwrites_cache(const Subject& job) {
  const Written* written = setting(job, "overwrite_cache");
  return written && written->value == "true" ? written : nullptr;
}

int processes_of(const Scenario& scenario) {
  return scenario.data.preprocess.processes.value_or(1);
}

/// How much slower the slowest run is than its number of processes can account for.
double shortfall(const Subject& job, const std::vector<JobObservation>& rates) {
  const JobObservation& slow = rates.front();
  const JobObservation& fast = rates.back();
  if (rates.size() == 1) {
    constexpr double usual_spread = 5;  // Tokenizers and image processors differ this much.
    return job.result().preprocess_rate.value_or(0) / usual_spread / slow.value;
  }
  const double fewer = 1.0 * processes_of(fast.scenario) / processes_of(slow.scenario);
  return fast.value / slow.value / std::max(1.0, fewer);
}

void add_suspects(const Subject& job, const JobObservation& slow, std::vector<Finding>& findings) {
  const int processes = processes_of(slow.scenario);
  const auto threads = job.facts().files.environment.find("OMP_NUM_THREADS");
  const bool set_by_job =
      threads != job.facts().files.environment.end() && !threads->second.place.empty();
  findings.push_back(
      {.cause = "oversubscribed-threads",
       .evidence = fmt::format(
           "Preprocessing may have more threads than the container's CPU quota allows: {} "
           "processes, times the threads of each. {}, so read both the variable and the quota "
           "(the first number over the second) before you believe this.",
           processes,
           set_by_job
               ? *job.setting_of("OMP_NUM_THREADS")
               : "But for several ranks torchrun sets OMP_NUM_THREADS=1 unless it is already set"),
       .fix = "Set OMP_NUM_THREADS=1, and use no more processes than the quota has cores.",
       .certainty = Certainty::suspected,
       .check = "echo \"OMP_NUM_THREADS=$OMP_NUM_THREADS\"; nproc; cat /sys/fs/cgroup/cpu.max"});
  if (job.training().images_per_sample.value_or(0) == 0) return;
  findings.push_back(
      {.cause = "image-processor",
       .evidence =
           "The \"fast\" image processor of Transformers has been reported to be far slower "
           "in preprocessing workers (LlamaFactory issue 8807). The check shows where a worker's "
           "time goes.",
       .fix = "Use the other one (LLaMA-Factory: `use_fast_tokenizer: false`).",
       .certainty = Certainty::suspected,
       .check = "py-spy top --pid WORKER_PID"});
}

}  // namespace

Lead preprocessing_lead(const Subject& job) {
  Lead lead{"preprocessing", Weight::waste,
            "The dataset is preprocessed on the CPU before the first step."};
  if (*job.cluster().gpus_per_node > 1 && !is_one_process(job.training())) {
    lead.evidence += job.data().preprocess.every_rank == true
                         ? " Every rank does all of it."
                         : " Local rank 0 does it while the other ranks wait at a barrier. A GPU "
                           "that looks busy meanwhile is most likely one that waits there.";
    lead.evidence += " More GPUs cannot speed it up.";
  }
  if (const Written* written = overwrites_cache(job))
    lead.evidence +=
        fmt::format(" {} sets overwrite_cache, so every start does it again.", written->place);
  return lead;
}

std::string preprocessing_fix(const Subject& job) {
  const std::string& front_end = job.facts().files.front_end;
  const char* const how = front_end == "llama-factory" ? "`tokenized_path`"
                          : front_end == "axolotl"     ? "`dataset_prepared_path`"
                          : front_end.empty() ? "`save_to_disk` (LLaMA-Factory: `tokenized_path`)"
                                              : "`save_to_disk`";
  return fmt::format(
      "Preprocess once, on one GPU, save the result with {}, and reuse it.{}", how,
      overwrites_cache(job) || front_end.empty() ? " At least, drop `overwrite_cache`." : "");
}

std::vector<KeyChange> cache_changes(const Subject& job) {
  if (!overwrites_cache(job)) return {};
  return {{"settings.overwrite_cache", "false"}};
}

std::vector<Finding> preprocessing_findings(const Subject& job,
                                            const std::vector<JobObservation>& rates) {
  const JobObservation& slow = rates.front();
  Finding finding{.cause = "preprocessing",
                  .evidence = preprocessing_lead(job).evidence,
                  .fix = preprocessing_fix(job),
                  .changes = {{"data.preprocess.cached", "true"}},
                  .file_changes = cache_changes(job)};
  if (job.data().samples.has_value()) {
    const Seconds time{*job.data().samples / slow.value};
    finding.evidence +=
        fmt::format(" At {} samples/s, the {} samples take {}.", number_text(slow.value),
                    count_text(*job.data().samples), text_of(time));
    if (const std::optional<WholeJob>& whole = job.result().whole_job) {
      const Seconds rest = whole->total() - (*whole)[JobPhase::preprocess];
      finding.speedup = (rest + time) / rest;
      finding.evidence +=
          fmt::format(" The gain is on the whole job, whose other parts are predicted to take {}.",
                      text_of(rest));
    }
  }
  std::vector<Finding> findings{std::move(finding)};
  if (shortfall(job, rates) >= 1.5) add_suspects(job, slow, findings);
  return findings;
}

}  // namespace stepsim::planner::diagnosis
