#include "report/whole_job.hpp"

#include <fmt/format.h>

#include <vector>

#include "core/names.hpp"
#include "core/quantity_text.hpp"
#include "report/phrases.hpp"

namespace stepsim::report {
namespace {

std::string saving_text(const WholeJob& job) {
  if (job.saves == 0) return "the final weights, " + text_of(job.checkpoint);
  return fmt::format("{} of {}, and the final weights", counted(job.saves, "checkpoint"),
                     text_of(job.checkpoint));
}

std::string meaning_of(JobPhase phase, const Result& result) {
  const WholeJob& job = *result.whole_job;
  switch (phase) {
    case JobPhase::launch:
      return "starting Python, CUDA and NCCL";
    case JobPhase::preprocess:
      return preprocessing_text(result);
    case JobPhase::load:
      return "reading the weights";
    case JobPhase::build:
      return "building extensions";
    case JobPhase::compile:
      return "torch.compile";
    case JobPhase::train:
      return counted(job.steps, "step");
    case JobPhase::restart_workers:
      return "waiting for each epoch's first batch";
    case JobPhase::evaluate:
      return counted(job.evaluations, "evaluation");
    case JobPhase::save:
      return saving_text(job);
  }
  return {};
}

}  // namespace

std::string preprocessing_text(const Result& result) {
  const Scenario& scenario = result.scenario;
  const Preprocess& preprocess = scenario.data.preprocess;
  if (preprocess.cached == true) return "none, since an earlier run's is reused";
  const Setting<Strategy>& strategy = scenario.training.strategy;
  const bool alone = *scenario.cluster.gpus_per_node == 1 || strategy == Strategy::dp ||
                     strategy == Strategy::layer_split;
  const char* const who =
      preprocess.every_rank == true ? " of every rank" : " of rank 0, while the other ranks wait";
  return fmt::format("{} samples/s in {} process{}{}", number_text(*result.preprocess_rate),
                     *preprocess.processes, *preprocess.processes == 1 ? "" : "es",
                     alone ? "" : who);
}

void add_whole_job(Page& page, const Result& result) {
  const WholeJob& job = *result.whole_job;
  std::vector<Page::Row> rows;
  for (std::size_t index = 0; index < job_phase_count; ++index) {
    const auto phase = static_cast<JobPhase>(index);
    if (job[phase] < Seconds{1} && phase != JobPhase::train) continue;
    rows.push_back({std::string(name_of(phase)), fmt::format("{:>8}", text_of(job[phase])),
                    fmt::format("{:>4}", percent_text(job[phase] / job.total())),
                    meaning_of(phase, result)});
  }
  page.heading("The whole job");
  page.table(rows);
}

}  // namespace stepsim::report
