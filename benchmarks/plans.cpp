// A whole plan on all cores, ranges included, and a small one also with nothing pruned.
// The large ones name no framework, so both the Trainer and Megatron are searched.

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
const std::string most = "model=gpt-3-175b cluster=dgx-h100 cluster.nodes=512";

BENCHMARK_CAPTURE(plan, 8_gpus, eight, 128, 128, false)->UseRealTime();
BENCHMARK_CAPTURE(plan, 8_gpus_exhaustive, eight, 128, 128, true)->UseRealTime();
BENCHMARK_CAPTURE(plan, 1024_gpus, many, 1024, 4096, false)->UseRealTime();
BENCHMARK_CAPTURE(plan, 4096_gpus, most, 1536, 1536, false)->UseRealTime();

}  // namespace
}  // namespace stepsim::benchmarks
