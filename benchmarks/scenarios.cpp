// One thread, from a scenario that is already read to its result, the range aside.

#include "tests/support/scenarios.hpp"

#include <benchmark/benchmark.h>

namespace stepsim::benchmarks {
namespace {

void scenario(benchmark::State& state, const std::string& changes, sim::Folding folding) {
  const Scenario job = tests::scenario_of(
      "model=llama-2-7b cluster.gpu=a100-sxm-80gb cluster.gpus_per_node=8 "
      "training.strategy=zero3 " +
      changes);
  const Parameters& parameters = tests::knowledge().parameters;
  Seconds step_time;
  while (state.KeepRunning()) step_time = sim::simulate(job, parameters, folding).step_time;
  state.counters["simulated_s"] = step_time.value();
}

using enum sim::Folding;
BENCHMARK_CAPTURE(scenario, zero3, "", folded);
BENCHMARK_CAPTURE(scenario, zero3_unfolded, "", unfolded);
BENCHMARK_CAPTURE(scenario, zero3_1024_gpus, "cluster.nodes=128", folded);
BENCHMARK_CAPTURE(scenario, zero3_1024_gpus_unfolded, "cluster.nodes=128", unfolded);
BENCHMARK_CAPTURE(scenario, zero3_64_passes, "training.grad_accum=64", folded);
BENCHMARK_CAPTURE(scenario, zero3_64_passes_unfolded, "training.grad_accum=64", unfolded);

const std::string llama_405b =
    "model=llama-3.1-405b cluster.gpu=h100-sxm training.framework=megatron training.strategy=zero1 "
    "training.seq_len=8192 training.tensor_parallel=8 training.sequence_parallel=true "
    "training.pipeline_parallel=16 training.virtual_stages=4 training.grad_accum=128 ";
BENCHMARK_CAPTURE(scenario, pipeline_128_gpus, llama_405b + "cluster.nodes=16", folded);
BENCHMARK_CAPTURE(scenario, pipeline_128_gpus_unfolded, llama_405b + "cluster.nodes=16", unfolded);
BENCHMARK_CAPTURE(scenario, pipeline_16384_gpus, llama_405b + "cluster.nodes=2048", folded);

}  // namespace
}  // namespace stepsim::benchmarks
