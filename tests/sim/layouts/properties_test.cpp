#include <doctest/doctest.h>
#include <fmt/format.h>

#include <random>

#include "core/error.hpp"
#include "tests/support/scenarios.hpp"

namespace stepsim::sim {
namespace {

std::string random_layout(std::mt19937& random) {
  const auto pick = [&]<class T>(std::initializer_list<T> choices) {
    return choices.begin()[random() % choices.size()];
  };
  const int stages = pick({1, 2, 3, 4});
  const int tensor = pick({1, 2, 4});
  const int context = pick({1, 1, 2});
  const int gpus = stages * tensor * context * pick({1, 2});
  int per_node = pick({1, 2, 4, 8});
  while (gpus % per_node != 0) per_node /= 2;

  std::string job = fmt::format(
      "model={} cluster.gpu={} cluster.gpus_per_node={} cluster.nodes={} training.seq_len=512 ",
      pick({"gpt2", "qwen3-0.6b", "bert-base", "t5-small", "resnet-50", "mixtral-8x7b",
            "mixtral-8x7b training.expert_parallel=2"}),
      pick({"a100-sxm-80gb", "rtx-4090"}), per_node, gpus / per_node);
  job += fmt::format(
      "training.pipeline_parallel={} training.tensor_parallel={} training.context_parallel={} ",
      stages, tensor, context);
  job += fmt::format("training.grad_accum={} training.{} ", stages * pick({1, 2, 7, 24}),
                     pick({"virtual_stages=1", "virtual_stages=2", "pipeline_schedule=gpipe",
                           "first_stage_layers=1"}));
  job += fmt::format("training.framework={} training.strategy={} ",
                     pick({"megatron", "torchtitan", "nanotron", "hf-trainer"}),
                     pick({"ddp", "zero1", "zero2", "zero3", "fsdp", "hsdp"}));
  job += fmt::format(
      "training.checkpointing={} training.sequence_parallel={} training.overlap_comm={} ",
      pick({"none", "full", "selective"}), pick({true, false}), pick({true, false}));
  return job + pick({"", "", "training.peft.method=lora", "training.objective=dpo",
                     "training.context_method=ulysses", "training.attention=eager",
                     "cluster.slow_gpu=0.7"});
}

}  // namespace

TEST_CASE("any layout is refused as input, or folds without a change and keeps to its FLOP bound") {
  std::mt19937 random(11);
  int simulated = 0;
  for (int index = 0; index < 400; ++index) {
    const std::string job = random_layout(random);
    INFO(job);
    const Scenario scenario = tests::scenario_of(job);
    Result folded;
    try {
      folded = simulate(scenario, tests::knowledge().parameters);
    } catch (const InputError&) {
      continue;
    }
    ++simulated;
    const Result unfolded = simulate(scenario, tests::knowledge().parameters, Folding::unfolded);
    // Nothing holds GPipe's hosts back, so their lead may still be growing when it is cut short.
    const bool gpipe = scenario.training.pipeline_schedule == PipelineSchedule::gpipe;
    CHECK(folded.step_time / unfolded.step_time == doctest::Approx(1).epsilon(gpipe ? 1e-2 : 1e-3));
    CHECK(folded.memory.allocated / unfolded.memory.allocated == doctest::Approx(1));
    for (const Seconds part : folded.breakdown.values) CHECK(part.value() >= 0);
    const Cluster& cluster = folded.scenario.cluster;
    CHECK(folded.step_time > 1.5 * folded.model.forward_per_sample * folded.global_batch /
                                 (cluster.gpu_at(0).fp16 * cluster.gpus()));
  }
  CHECK(simulated > 150);
}

}  // namespace stepsim::sim
