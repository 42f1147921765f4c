#include <doctest/doctest.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <random>

#include "formats/json.hpp"
#include "formats/results.hpp"
#include "tests/support/scenarios.hpp"

namespace stepsim::sim {
namespace {

using tests::knowledge;
using tests::scenario_of;

std::string random_job(std::mt19937& random) {
  const auto pick = [&](std::initializer_list<std::string> choices) {
    return choices.begin()[random() % choices.size()];
  };
  const std::string strategy = pick({"dp", "ddp", "zero0", "zero1", "zero2", "zero3", "fsdp",
                                     "fsdp-grad-op", "hsdp", "layer-split"});
  const bool one_process = strategy == "dp" || strategy == "layer-split";
  const std::string model = pick(
      {"gpt2", "llama-2-7b", "qwen3-0.6b", "bert-base", "t5-small", "resnet-50", "mixtral-8x7b"});

  std::string job = "training.strategy=" + strategy + " model=" + model;
  job += " cluster.gpu=" + pick({"rtx-3090", "rtx-3090 cluster.nvlink=pairs", "v100-sxm-32gb",
                                 "a100-sxm-80gb", "l40s"});
  job += " cluster.gpus_per_node=" + pick({"2", "4", "8"});
  job += " cluster.pcie=" + pick({"3.0x4", "4.0x16"});
  if (!one_process)
    job +=
        pick({"", " cluster.nodes=2 cluster.network.kind=ethernet cluster.network.speed=10Gbit/s"});
  job += " training.framework=" + pick({"pytorch", "hf-trainer", "megatron", "torchtune"});
  job += " training.precision=" + pick({"fp32", "fp16-amp", "fp16", "pure-fp16"});
  job += " training.micro_batch=" + pick({"1", "4"});
  job += " training.grad_accum=" + pick({"1", "2", "6"});
  job += " training.checkpointing=" + pick({"none", "full", "0.5", "selective"});
  job += pick({"", "", " training.overlap_comm=false", " training.overlap_comm=true",
               " training.sync_every_pass=true", " training.sync_every_pass=false"});
  job += pick({"", "", " training.offload.activations=cpu"});
  job += pick({"", "", " data.cpu_per_sample=20ms data.workers=2 data.bytes_per_sample=1MB"});
  if (!one_process)
    job += pick({"", "", " training.offload.optimizer=cpu",
                 " training.offload.optimizer=cpu training.offload.params=cpu"});
  if (model == "resnet-50") return job;
  job += " training.seq_len=" + pick({"128", "512"});
  return job + pick({"", "", " training.peft.method=lora", " training.objective=dpo"});
}

template <class Check>
void for_random_jobs(int count, Check check) {
  std::mt19937 random(7);
  for (int index = 0; index < count; ++index) {
    const std::string job = random_job(random);
    INFO(job);
    check(job);
  }
}

}  // namespace

TEST_CASE("the breakdown sums to the step time, and that is the length of the timeline") {
  for_random_jobs(300, [](const std::string& job) {
    const Scenario scenario = scenario_of(job);
    const Result result = simulate(scenario, knowledge().parameters);
    const auto& parts = result.breakdown.values;
    for (const Seconds part : parts) CHECK(part.value() >= 0);
    CHECK(std::accumulate(parts.begin(), parts.end(), Seconds{}) / result.step_time ==
          doctest::Approx(1));
    if (*scenario.training.grad_accum > 3) return;
    Seconds end;
    for (const Trace::Span& span : trace(scenario, knowledge().parameters).spans)
      end = std::max(end, span.end);
    CHECK(end / result.step_time == doctest::Approx(1));
  });
}

TEST_CASE("no step beats its FLOP bound or its link bound") {
  for_random_jobs(300, [](const std::string& job) {
    const Result result = tests::simulate(job);
    const Cluster& cluster = result.scenario.cluster;
    // Forward and at least as much again; causal attention may skip half of forward's count.
    const Flops least = 1.5 * result.model.forward_per_sample * result.global_batch;
    CHECK(result.step_time > least / (cluster.gpu_at(0).fp16 * cluster.gpus()));
    CHECK(result.step_time >= result.gpu_busy);
    // Each node must hear of every gradient, in 16 bits at the least.
    if (*cluster.nodes > 1) {
      CHECK(result.step_time > Bytes{2 * result.model.trainable_parameters} /
                                   (*cluster.network.speed * *cluster.network.nics_per_node));
    }
  });
}

TEST_CASE("folded equals unfolded") {
  for_random_jobs(200, [](const std::string& job) {
    const Scenario scenario = scenario_of(job);
    const Result folded = simulate(scenario, knowledge().parameters);
    const Result unfolded = simulate(scenario, knowledge().parameters, Folding::unfolded);
    CHECK(folded.step_time / unfolded.step_time == doctest::Approx(1).epsilon(1e-3));
    CHECK(folded.memory.allocated / unfolded.memory.allocated == doctest::Approx(1));
    CHECK(folded.memory.host / unfolded.memory.host == doctest::Approx(1));
  });
}

TEST_CASE("one ZeRO-3 layer stands for the middle of its row") {
  int index = 0;
  for_random_jobs(120, [&](const std::string& job) {
    const std::string window = ++index % 2 == 0 ? "0" : "1e8";
    const Scenario scenario = scenario_of(
        job +
        " training.strategy=zero3 training.framework=hf-trainer training.max_live_parameters=" +
        window + " training.max_reuse_distance=" + window);
    const Result folded = simulate(scenario, knowledge().parameters);
    const Result whole = simulate(scenario, knowledge().parameters, Folding::every_layer);
    CHECK(folded.step_time / whole.step_time == doctest::Approx(1).epsilon(2.5e-3));
    CHECK(folded.gpu_busy / whole.gpu_busy == doctest::Approx(1));
    CHECK(folded.memory.allocated / whole.memory.allocated == doctest::Approx(1));
  });
}

TEST_CASE("a much faster link never makes a step slower") {
  for_random_jobs(200, [](const std::string& job) {
    const Seconds slow = tests::simulate(job + " cluster.pcie=3.0x4").step_time;
    CHECK(tests::simulate(job + " cluster.pcie=4.0x16").step_time <= slow * (1 + 1e-9));
    if (job.find("nodes=2") == std::string::npos) return;
    CHECK(tests::simulate(job + " cluster.pcie=3.0x4 cluster.network.speed=100Gbit/s").step_time <=
          slow * (1 + 1e-9));
  });
}

TEST_CASE("memory returns to its start, and never falls below it") {
  for_random_jobs(300, [](const std::string& job) {
    std::map<int, std::vector<double>> levels;
    for (const Trace::MemorySample& sample :
         trace(scenario_of(job), knowledge().parameters).memory) {
      levels[sample.lane].push_back(sample.allocated.value());
    }
    REQUIRE(!levels.empty());
    for (const auto& [lane, level] : levels) {
      CHECK(level.back() == doctest::Approx(level.front()));
      CHECK(std::ranges::min(level) == doctest::Approx(level.front()));
    }
  });
}

TEST_CASE("the same input gives the same bytes") {
  for_random_jobs(50, [](const std::string& job) {
    const auto text = [&] {
      return formats::json_text(formats::result_node(tests::simulate(job)));
    };
    const std::string first = text();
    CHECK(tests::simulate("model=gpt2 cluster.gpu=t4").step_time.value() > 0);
    CHECK(text() == first);
  });
}

}  // namespace stepsim::sim
