#include "sim/simulate.hpp"

#include "sim/engine/engine.hpp"
#include "sim/job/job.hpp"
#include "sim/step/step.hpp"
#include "sim/step/summary.hpp"
#include "sim/strategies/strategies.hpp"

namespace stepsim::sim {
namespace {

void lay_out(Step& step) {
  const auto on_each_rank = [&](void (&strategy)(Rank&)) {
    for (Rank& rank : step.ranks()) strategy(rank);
  };
  switch (step.job().runtime) {
    case Runtime::replicated:
      on_each_rank(run_replicated);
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
auto run_step(const Job& job, const Parameters& parameters, Folding folding, Read read) {
  scratch.schedule.clear();
  Step step(job, parameters, folding, scratch.schedule);
  lay_out(step);
  return read(step, scratch.engine.run(step.schedule().graph()));
}

}  // namespace

Result simulate(const Scenario& scenario, const Parameters& parameters, Folding folding) {
  Result result = run_step(prepare(scenario, Batch::usual), parameters, folding, summarize);
  if (scenario.data.padding == Padding::longest && scenario.data.lengths.mean.has_value()) {
    const Result longest =
        run_step(prepare(scenario, Batch::longest), parameters, folding, summarize);
    result.memory = longest.memory;
    result.fits_gpu = longest.fits_gpu;
    result.fits_host = longest.fits_host;
  }
  return result;
}

Trace trace(const Scenario& scenario, const Parameters& parameters) {
  return run_step(prepare(scenario, Batch::usual), parameters, Folding::every_layer, trace_of);
}

}  // namespace stepsim::sim
