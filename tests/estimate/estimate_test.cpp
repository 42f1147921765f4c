#include "estimate/estimate.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "tests/support/doubts.hpp"

using namespace stepsim;
using namespace stepsim::tests;
using doctest::Approx;
using estimate::reach;

namespace {

Result estimated(const std::string& job) {
  return estimate::estimate(scenario_of(job), knowledge());
}

double width(const std::string& job) {
  const Result result = estimated(job);
  return result.step_time_range.high / result.step_time_range.low;
}

const std::string sharded =
    "model=llama-2-7b cluster.gpu=4090 cluster.gpus_per_node=8 training.strategy=zero3 "
    "training.seq_len=512 training.checkpointing=full ";

}  // namespace

TEST_CASE("each side of a range adds in quadrature, with the floor") {
  const Knowledge known = knowledge_with(
      {.inputs = {host_time("a", {0.02, 0.12}), host_time("b", {0.04, 0.03})}, .time_floor = 0.04});
  const Result result = estimate::estimate(scenario_of(host_bound), known);
  // 2, 4, 4 make 6, and 12, 3, 4 make 13.
  CHECK(std::log(result.step_time_range.low / result.step_time) ==
        Approx(-reach * 0.06).epsilon(1e-3));
  CHECK(std::log(result.step_time_range.high / result.step_time) ==
        Approx(reach * 0.13).epsilon(1e-3));
  CHECK(result.doubt.value().input == "a");
  CHECK(result.step_time == simulate(host_bound).step_time);
}

TEST_CASE("a range holds about 80% of machines drawn from the doubts, all inputs at once") {
  Knowledge known = knowledge();
  known.doubts.time_floor = 0;
  const Scenario scenario = scenario_of(
      "model=gpt2 cluster.gpu=3090 cluster.gpus_per_node=2 cluster.pcie=4.0x16 "
      "training.micro_batch=2");
  const Range<Seconds> range = estimate::estimate(scenario, known).step_time_range;

  const estimate::Trial trial(scenario, known);
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  int inside = 0;
  for (int draw = 0; draw < 500; ++draw) {
    estimate::Deviations deviations;
    for (const estimate::Unsure& input : trial.inputs()) deviations[input] = normal(random);
    const Seconds time = trial.at(deviations).step_time;
    inside += range.low <= time && time <= range.high;
  }
  CHECK(inside > 350);
  CHECK(inside < 450);
}

TEST_CASE("a compute-bound H100 job has a narrow range, and ZeRO-3 without P2P a wide one") {
  CHECK(
      width("model=llama-2-7b cluster.gpu=h100-sxm cluster.gpus_per_node=8 training.strategy=fsdp "
            "training.micro_batch=4 training.framework=torchtitan training.compile=true") < 1.45);
  CHECK(width(sharded) > 2.5);
  CHECK(estimated(sharded).doubt.value().input == "NCCL's speed through host memory");
}

TEST_CASE("an unstated key is a doubt until it is stated") {
  const auto check = [](const std::string& job, const std::string& stated,
                        const std::string& input) {
    CAPTURE(input);
    CHECK(estimated(job).doubt.value().input == input);
    CHECK(estimated(job + stated).doubt.value().input != input);
    CHECK(width(job + stated) < width(job));
  };
  check("model=gpt2 cluster.gpu=a10 cluster.nodes=2 ", "cluster.network.speed=10Gbit/s",
        "the network's speed");
  check(
      "model=gpt2 cluster.gpu=rtx-a6000 cluster.gpus_per_node=2 training.strategy=dp "
      "model.n_embd=3072 training.seq_len=256 ",
      "cluster.pcie=4.0x16", "the lanes of the PCIe slots");
  check(
      "model=llama-2-7b cluster.gpu=a100 training.strategy=zero3 training.offload.optimizer=nvme ",
      "cluster.nvme_speed=6GB/s", "the disks' speed");
}

TEST_CASE("without lengths, the range spans texts of a quarter of the cut-off") {
  const std::string job =
      "model=llama-2-7b cluster.gpu=h200 training.seq_len=4096 data.padding=longest ";
  const Result open = estimated(job);
  CHECK(open.doubt.value().input == "the length of the texts");
  CHECK(open.step_time_range.low < simulate(job + "data.lengths.mean=1024").step_time);
  CHECK(width(job + "data.lengths.mean=1024") < width(job));
}

TEST_CASE("memory is borderline by what the job needs, not by its cache") {
  const std::string job = "model=gpt2 cluster.gpu=a100 training.micro_batch=16 ";
  const MemoryUse roomy = estimated(job).memory;
  CHECK(roomy.range.low < roomy.device);
  CHECK(roomy.range.high > roomy.device);

  const auto on_gpu_of = [&](Bytes size, const Knowledge& known) {
    Scenario scenario = scenario_of(job);
    scenario.cluster.gpu_memory = size;
    return estimate::estimate(scenario, known);
  };
  CHECK(on_gpu_of(roomy.needed, knowledge()).memory.borderline());
  CHECK(on_gpu_of(0.5 * roomy.needed, knowledge()).memory.range.low > 0.5 * roomy.needed);

  Knowledge hoarding = knowledge();
  hoarding.parameters.compute.cache_slack = 1;
  const Result full = on_gpu_of(1.5 * roomy.needed, hoarding);
  CHECK(full.memory.device == full.memory.capacity);
  CHECK(full.fits_gpu);
  CHECK_FALSE(full.memory.borderline());
}

TEST_CASE("every input has bounds around 1, and costs more of some job as it rises") {
  const std::string two = "model=gpt2 cluster.gpu=a100 cluster.gpus_per_node=2 ";
  const std::string images = "model=resnet-50 cluster.gpu=3090 cluster.gpus_per_node=2 ";
  const std::string nodes = "model=llama-2-7b cluster.gpu=a10 cluster.nodes=2 ";
  const std::vector<std::string> jobs{
      two + "training.precision=fp32",
      two + "training.strategy=zero2 training.offload.optimizer=cpu",
      two + "training.strategy=zero3 training.offload.optimizer=nvme",
      images + "training.strategy=dp data.cpu_per_sample=1ms",
      nodes + "training.peft.rank=8 training.quantization=nf4 data.padding=longest"};
  const std::vector<UncertainInput>& inputs = knowledge().doubts.inputs;
  std::vector<bool> matters(inputs.size());
  for (const std::string& job : jobs) {
    const estimate::Trial trial(scenario_of(job), knowledge());
    for (const estimate::Unsure& input : trial.inputs()) {
      const Result low = trial.at({{input, -2}});
      const Result high = trial.at({{input, 2}});
      if (inputs[input.first].of_memory ? high.memory.device > low.memory.device
                                        : high.step_time > low.step_time)
        matters[input.first] = true;
    }
  }
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    CAPTURE(inputs[index].doubt.input);
    CHECK(matters[index]);
    CHECK(inputs[index].bounds.low <= 1);
    CHECK(inputs[index].bounds.high >= 1);
  }
}
