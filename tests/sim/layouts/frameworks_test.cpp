#include <doctest/doctest.h>

#include <algorithm>
#include <limits>

#include "sim/job/job.hpp"
#include "sim/strategies/pipeline_cuts.hpp"
#include "tests/support/scenarios.hpp"

namespace stepsim::sim {
namespace {

const std::string llama_on_h100s =
    "model=llama-2-7b cluster.gpu=h100-sxm cluster.gpus_per_node=8 training.seq_len=4096 ";

Job job_of(const std::string& job) { return prepare(tests::scenario_of(job), Batch::usual); }

/// The launches of one block's kernels that are called `name`, forward and backward.
double launches_in_a_block(const std::string& job, std::string_view name) {
  const Job prepared = job_of(job);
  double launches = 0;
  for (const workload::Segment& segment : prepared.workload.layers.at(1).segments) {
    for (const auto* pass : {&segment.forward, &segment.backward}) {
      for (const workload::Operator& op : *pass)
        launches += op.name == name ? op.count * op.launches : 0;
    }
  }
  return launches;
}

}  // namespace

TEST_CASE("nanotron's ZeRO-1 all-reduces where Megatron's scatters, and keeps 16-bit gradients") {
  const std::string job = llama_on_h100s + "training.strategy=zero1 training.framework=";
  const Result megatron = tests::simulate(job + "megatron");
  const Result nanotron = tests::simulate(job + "nanotron");
  const double lap = 6.738e9 * 7 / 8;  // Of a byte for each parameter.
  CHECK(megatron.traffic[Cause::nvlink].value() == doctest::Approx((4 + 2) * lap).epsilon(1e-3));
  CHECK(nanotron.traffic[Cause::nvlink].value() == doctest::Approx((8 + 2) * lap).epsilon(1e-3));
  // With next to no activations, the peak is the gather's two flat copies of the weights.
  const auto peak = [&](const char* framework) {
    return tests::simulate(job + framework + " training.seq_len=16").memory.allocated.value();
  };
  CHECK(peak("nanotron") - peak("megatron") == doctest::Approx(4 * 6.738e9).epsilon(0.02));
}

TEST_CASE("nanotron multiplies its own tokens, those before them and those after them") {
  const std::string job = llama_on_h100s + "training.sequence_parallel=true training.framework=";
  // Four Linears of three products, of which one for each waits for a gather.
  CHECK(launches_in_a_block(job + "megatron training.tensor_parallel=8", "mm") == 12);
  CHECK(launches_in_a_block(job + "nanotron training.tensor_parallel=2", "mm") == 12 + 4);
  CHECK(launches_in_a_block(job + "nanotron training.tensor_parallel=8", "mm") == 12 + 8);
}

TEST_CASE("Megatron calls cuBLAS for each expert of a GPU") {
  const std::string job = llama_on_h100s + "model=mixtral-8x7b training.framework=megatron ";
  CHECK(launches_in_a_block(job + "training.expert_parallel=2", "mm") -
            launches_in_a_block(job + "training.expert_parallel=8", "mm") ==
        (4 - 1) * 2 * 3);
}

TEST_CASE("what is gathered in fp8 is transposed afterwards, but not on a B200") {
  const std::string job = llama_on_h100s +
                          "training.framework=megatron training.precision=fp8 "
                          "training.tensor_parallel=8 training.sequence_parallel=";
  CHECK(launches_in_a_block(job + "false", "fp8_transpose") == 0);
  CHECK(launches_in_a_block(job + "true", "fp8_transpose") == 4);
  CHECK(launches_in_a_block(job + "true cluster.gpu=b200", "fp8_transpose") == 0);
}

TEST_CASE("in fp8 Megatron waits for an all-reduce after each forward and backward") {
  const auto waits_of_a_pass = [](const std::string& precision) {
    const std::string job = llama_on_h100s +
                            "training.framework=megatron cluster.gpus_per_node=1 cluster.nodes=2 "
                            "cluster.network.latency=10ms training.precision=" +
                            precision + " training.grad_accum=";
    return (tests::simulate(job + "9").breakdown[Cause::network] -
            tests::simulate(job + "8").breakdown[Cause::network])
        .value();
  };
  CHECK(waits_of_a_pass("bf16") == doctest::Approx(0));
  CHECK(waits_of_a_pass("fp8") == doctest::Approx(2 * 2 * 0.010).epsilon(0.001));
}

TEST_CASE("unlike layers are cut so that no other cuts have a quicker slowest stage") {
  const Job job = job_of(
      "model=resnet-50 cluster.gpu=a100 cluster.gpus_per_node=3 training.micro_batch=32 "
      "training.pipeline_parallel=3");
  const Parameters& parameters = tests::knowledge().parameters;
  const topology::Machine machine(job.scenario.cluster, parameters.links);
  const Gpu& gpu = job.scenario.cluster.gpu_at(0);
  ExchangeTimer exchanges(machine, job.layout, parameters);
  const ModelCost model(job.workload, {gpu, {.power_limit = gpu.power}, parameters.compute},
                        exchanges);
  std::vector<double> before{0};
  for (const LayerCost* layer : model.layers())
    before.push_back(before.back() + (layer->forward.gpu + layer->backward.gpu).value());
  const auto slowest = [&](std::size_t first, std::size_t second) {
    return std::max(
        {before[first], before[second] - before[first], before.back() - before[second]});
  };
  double best = std::numeric_limits<double>::infinity();
  for (std::size_t second = 2; second + 1 < before.size(); ++second) {
    for (std::size_t first = 1; first < second; ++first)
      best = std::min(best, slowest(first, second));
  }
  const std::vector<int> cuts = pipeline_cuts(job, model);
  CHECK(slowest(cuts.at(1), cuts.at(2)) / best == doctest::Approx(1));
}

}  // namespace stepsim::sim
