#include "sim/simulate.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "sim/engine/engine.hpp"
#include "sim/job/job.hpp"
#include "sim/measured/calibration.hpp"
#include "sim/picture/picture.hpp"
#include "sim/picture/readings.hpp"
#include "sim/step/step.hpp"
#include "sim/step/summary.hpp"
#include "sim/strategies/strategies.hpp"
#include "sim/whole_job/whole_job.hpp"

namespace stepsim::sim {
namespace {

void lay_out(Step& step) {
  const auto on_each_rank = [&](void (&strategy)(Rank&)) {
    for (Rank& rank : step.ranks()) strategy(rank);
  };
  switch (step.job().runtime) {
    case Runtime::replicated:
      step.job().layout.stages > 1 ? run_pipeline(step) : on_each_rank(run_replicated);
      break;
    case Runtime::zero:
      on_each_rank(run_zero);
      break;
    case Runtime::zero3:
      on_each_rank(run_zero3);
      break;
    case Runtime::fsdp:
      on_each_rank(run_fsdp);
      break;
    case Runtime::data_parallel:
      run_data_parallel(step);
      break;
    case Runtime::layer_split:
      run_layer_split(step);
      break;
  }
  for (Rank& rank : step.ranks()) rank.finish();
}

/// Storage that a thread uses again, to spare each run the growing of its arrays. Nothing in it
/// bears on the next result.
struct Scratch {
  Schedule schedule;
  Engine engine;
};
thread_local Scratch scratch;

template <class Read>
auto run_step(const Job& job, const Parameters& parameters, Folding folding, int micro_batches,
              Read read, TraceLog* log = nullptr) {
  scratch.schedule.clear();
  Step step(job, parameters, folding, micro_batches, scratch.schedule, log);
  lay_out(step);
  return read(step, scratch.engine.run(step.schedule().graph()));
}

/// Once a pipeline is full, each round of as many micro-batches as stages adds the same. So a long
/// one is laid out only for a few rounds, and what is left over of one.
int micro_batches_laid_out(const Job& job, Folding folding) {
  const int all = *job.training().grad_accum;
  const int stages = job.layout.stages;
  // Nothing holds GPipe's hosts back, so their lead takes longer to settle.
  const int rounds = job.training().pipeline_schedule == PipelineSchedule::gpipe ? 12 : 3;
  const bool is_long = stages > 1 && all >= (2 * rounds - 1) * stages;
  return is_long && folding != Folding::unfolded ? rounds * stages + all % stages : all;
}

Result result_of(const Job& job, const Parameters& parameters, Folding folding) {
  const int all = *job.training().grad_accum;
  const int stages = job.layout.stages;
  // One that has not settled gets twice the rounds, but only so often: its error shrinks with them.
  constexpr int most_doublings = 3;
  int laid_out = micro_batches_laid_out(job, folding);
  for (int doublings = 0;; ++doublings) {
    const int more_rounds = (all - laid_out) / stages;
    const Tally shorter =
        more_rounds > 0 ? run_step(job, parameters, folding, laid_out - stages, tally_of) : Tally{};
    const auto read = [&](const Step& step, const Timeline& timeline) -> std::optional<Result> {
      const Tally tally = tally_of(step, timeline);
      if (more_rounds == 0) return summarize(step, timeline, tally);
      if (doublings < most_doublings && !has_settled(shorter, tally)) return std::nullopt;
      return summarize(step, timeline, extended(shorter, tally, more_rounds));
    };
    if (auto result = run_step(job, parameters, folding, laid_out, read)) return std::move(*result);
    laid_out = std::min(all, laid_out + laid_out / stages * stages);
  }
}

/// Then the time is that of a usual batch, and the memory that of the longest.
bool has_longer_batches(const Scenario& scenario) {
  return scenario.data.padding == Padding::longest && scenario.data.lengths.mean.has_value();
}

template <class Read>
auto run_logged(const Job& job, const Parameters& parameters, Read read) {
  TraceLog log;
  return run_step(job, parameters, Folding::every_layer,
                  micro_batches_laid_out(job, Folding::every_layer), read, &log);
}

}  // namespace

Result simulate(const Scenario& scenario, const Parameters& parameters, Folding folding) {
  const Job job = prepare(scenario, Batch::usual);
  Result result = result_of(job, parameters, folding);
  add_whole_job(result, job, parameters);
  if (has_longer_batches(scenario)) {
    const Result longest = result_of(prepare(scenario, Batch::longest), parameters, folding);
    result.memory = longest.memory;
    result.fits_gpu = longest.fits_gpu;
    result.fits_host = longest.fits_host;
  }
  if (scenario.cluster.measured) Calibration(result.scenario.cluster).add_notes(result.notes);
  return result;
}

Trace trace(const Scenario& scenario, const Parameters& parameters) {
  return run_logged(prepare(scenario, Batch::usual), parameters, trace_of);
}

StepPicture picture(const Scenario& scenario, const Parameters& parameters) {
  const Job job = prepare(scenario, Batch::usual);
  const Seconds step_time = result_of(job, parameters, Folding::folded).step_time;
  StepPicture drawn = run_logged(job, parameters, [&](const Step& step, const Timeline& timeline) {
    return picture_of(step, timeline, step_time);
  });
  drawn.of_longest_batch = has_longer_batches(scenario);
  const Batch fullest = drawn.of_longest_batch ? Batch::longest : Batch::usual;
  drawn.memory = run_logged(prepare(scenario, fullest), parameters, memory_over_time);
  return drawn;
}

}  // namespace stepsim::sim
