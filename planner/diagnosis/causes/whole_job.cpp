#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/quantity_text.hpp"
#include "planner/diagnosis/causes/causes.hpp"
#include "planner/diagnosis/causes/preprocessing.hpp"

namespace stepsim::planner::diagnosis {
namespace {

void add_unsharded(const Subject& job, Leads& leads) {
  const double ranks = replicas(job.result());
  if (job.data().sharded != false || ranks == 1 || is_one_process(job.training())) return;
  Scenario scenario = job.stated();
  scenario.data.sharded = true;
  Lead lead{"unsharded-data", Weight::mistake,
            fmt::format("Each of the {} ranks reads every sample, so an epoch has as many steps as "
                        "on one GPU, and goes through the data {} times.",
                        count_text(ranks), count_text(ranks))};
  for (const JobObservation& seen : job.facts().job_observations) {
    if (seen.figure == JobFigure::preprocess_rate || !seen.changes.empty() ||
        !job.data().samples.has_value())
      continue;
    lead.evidence +=
        fmt::format(" The {} steps that were seen show it, for {} samples at {} a step.",
                    count_text(seen.value), count_text(*job.data().samples),
                    count_text(job.result().global_batch));
    break;
  }
  lead.offer(fastest(job, {scenario}),
             "Give the loader a DistributedSampler, and call its set_epoch() in each epoch.");
  leads.push_back(std::move(lead));
}

/// A lead on a phase outside the steps, where it takes a part of the job worth a look.
void add_phase(const Subject& job, JobPhase phase, Lead lead, const Scenario& changed,
               std::string fix, Leads& leads) {
  const WholeJob& whole = *job.result().whole_job;
  if (whole[phase] < 0.05 * whole.total()) return;
  lead.of_whole_job = true;
  lead.evidence +=
      fmt::format(" That takes {} of the whole job's {}, on which the gain is counted.",
                  text_of(whole[phase]), text_of(whole.total()));
  lead.offer(fastest(job, {changed}), std::move(fix));
  leads.push_back(std::move(lead));
}

void add_interruptions(const Subject& job, Leads& leads) {
  const WholeJob& whole = *job.result().whole_job;
  constexpr double fewer = 4;
  const auto less_often = [&](double count) {
    Interval interval;
    interval.every_steps = std::ceil(fewer * whole.steps / count);
    return interval;
  };
  if (whole.evaluations >= 2 * fewer) {
    Scenario scenario = job.stated();
    const Interval& interval = scenario.training.evaluation.interval =
        less_often(whole.evaluations);
    add_phase(job, JobPhase::evaluate,
              {"frequent-evaluation", Weight::waste,
               fmt::format("Training stops for {} evaluations.", count_text(whole.evaluations))},
              scenario,
              fmt::format("Evaluate every {} steps, or on fewer samples.",
                          count_text(*interval.every_steps)),
              leads);
  }
  if (whole.saves >= 2 * fewer) {
    Scenario scenario = job.stated();
    const Interval& interval = scenario.training.save.interval = less_often(whole.saves);
    add_phase(job, JobPhase::save,
              {"frequent-saving", Weight::waste,
               fmt::format("Training stops to write {} checkpoints of {}.", count_text(whole.saves),
                           text_of(whole.checkpoint))},
              scenario,
              fmt::format("Save every {} steps. A crash then loses more.",
                          count_text(*interval.every_steps)),
              leads);
  }
  Scenario persistent = job.stated();
  persistent.data.persistent_workers = true;
  add_phase(job, JobPhase::restart_workers,
            {"input-pipeline", Weight::waste, "The loader's workers start anew in each epoch."},
            persistent, "Turn on persistent_workers.", leads);
}

}  // namespace

void add_whole_job_leads(const Subject& job, Leads& leads) {
  add_unsharded(job, leads);
  if (!job.result().whole_job) return;
  add_interruptions(job, leads);
  Scenario cached = job.stated();
  cached.data.preprocess.cached = true;
  const std::size_t before = leads.size();
  add_phase(job, JobPhase::preprocess, preprocessing_lead(job), cached, preprocessing_fix(job),
            leads);
  if (leads.size() > before && !leads.back().ways.empty())
    leads.back().ways.front().file_changes = cache_changes(job);
}

}  // namespace stepsim::planner::diagnosis
