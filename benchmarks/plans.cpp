// A whole plan on all cores, ranges included, beside the same plan with nothing pruned.

#include <benchmark/benchmark.h>

#include <string>

#include "planner/plan.hpp"
#include "tests/support/scenarios.hpp"

namespace stepsim::benchmarks {
namespace {

void plan(benchmark::State& state, const std::string& words, double least_batch, double most_batch,
          bool exhaustive) {
  PlanQuestion question{.scenario = tests::scenario_of(words + " data.samples=1000000"),
                        .global_batch = Range<double>{least_batch, most_batch},
                        .exhaustive = exhaustive};
  question.machines = {{.cluster = question.scenario.cluster}};
  Planning planning;
  while (state.KeepRunning()) planning = planner::plan(question, tests::knowledge());
  state.counters["searched"] = static_cast<double>(planning.searched);
  state.counters["simulated"] = static_cast<double>(planning.simulated);
  state.counters["best_s"] = planning.plans.at(0).time.value();
}

const std::string eight = "model=llama-3-8b cluster.gpu=rtx-4090 cluster.gpus_per_node=8";
const std::string many =
    "model=llama-3-70b cluster.gpu=h100-sxm cluster.gpus_per_node=8 cluster.nodes=128 "
    "training.seq_len=4096";

BENCHMARK_CAPTURE(plan, 8_gpus, eight, 128, 128, false)->UseRealTime();
BENCHMARK_CAPTURE(plan, 8_gpus_exhaustive, eight, 128, 128, true)->UseRealTime();
BENCHMARK_CAPTURE(plan, 1024_gpus, many, 1024, 4096, false)->UseRealTime();
BENCHMARK_CAPTURE(plan, 1024_gpus_exhaustive, many, 1024, 4096, true)->UseRealTime();

}  // namespace
}  // namespace stepsim::benchmarks
