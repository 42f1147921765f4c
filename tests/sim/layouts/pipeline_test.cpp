#include <doctest/doctest.h>
#include <fmt/format.h>

#include "sim/strategies/pipeline_order.hpp"
#include "tests/support/scenarios.hpp"

namespace stepsim::sim {
namespace {

using tests::simulate;

/// Even stages: a tiny vocabulary, heavy layers, and links that cost next to nothing.
std::string even(int stages, int micro_batches, const std::string& more = "") {
  return fmt::format(
      "model=llama-2-7b model.vocab_size=64 cluster.gpu=a100-sxm-80gb cluster.gpus_per_node={0} "
      "training.framework=megatron training.optimizer=sgd training.seq_len=4096 "
      "training.micro_batch=8 training.pipeline_parallel={0} training.grad_accum={1} {2}",
      stages, micro_batches, more);
}

double bubble_over_work(const Result& result) {
  return result.breakdown[Cause::bubble] / result.breakdown[Cause::compute];
}

std::string order(int stage, const Layout& layout, PipelineSchedule schedule, int micro_batches) {
  std::string text;
  for (const Turn& turn : turns_of(stage, layout, schedule, micro_batches))
    text += fmt::format("{}{}{} ", turn.backward ? 'B' : 'F', turn.micro_batch, "abcd"[turn.chunk]);
  return text;
}

}  // namespace

TEST_CASE("stages take their turns as in the schedules' papers") {
  using enum PipelineSchedule;
  CHECK(order(0, {.stages = 3}, one_f_one_b, 4) == "F0a F1a F2a B0a F3a B1a B2a B3a ");
  CHECK(order(2, {.stages = 3}, one_f_one_b, 3) == "F0c B0c F1c B1c F2c B2c ");
  CHECK(order(1, {.stages = 2}, gpipe, 2) == "F0b F1b B0b B1b ");
  CHECK(order(1, {.stages = 2, .chunks = 2}, one_f_one_b, 2) == "F0b F1b F0d B0d F1d B1d B0b B1b ");
}

TEST_CASE("the bubble of even stages is (stages - 1) / (chunks x micro-batches) of the work") {
  for (const int stages : {2, 4, 8}) {
    for (const int micro_batches : {8, 24, 256}) {
      INFO(stages, " stages, ", micro_batches, " micro-batches");
      const auto expected = [&](int chunks) {
        return doctest::Approx((stages - 1.0) / (chunks * micro_batches)).epsilon(0.03).scale(0);
      };
      CHECK(bubble_over_work(simulate(even(stages, micro_batches))) == expected(1));
      CHECK(bubble_over_work(simulate(
                even(stages, micro_batches, "training.pipeline_schedule=gpipe"))) == expected(1));
      CHECK(bubble_over_work(simulate(even(stages, micro_batches, "training.virtual_stages=2"))) ==
            expected(2));
    }
  }
}

TEST_CASE("1F1B holds as many passes as stages, and GPipe all of them") {
  const auto allocated = [](int micro_batches, const std::string& more = "") {
    return simulate(even(4, micro_batches, more)).memory.allocated;
  };
  const Bytes one_pass = allocated(3) - allocated(2);
  CHECK((allocated(4) - allocated(3)) / one_pass == doctest::Approx(1));
  CHECK(allocated(400) / allocated(5) == doctest::Approx(1).epsilon(0.01));
  const std::string gpipe = "training.pipeline_schedule=gpipe";
  CHECK((allocated(400, gpipe) - allocated(4, gpipe)) / one_pass ==
        doctest::Approx(396).epsilon(0.02));
}

TEST_CASE("the stage with the most layers sets the pace") {
  // 32 layers: 8 on each stage, or 14 on the last and 6 on the others.
  const Result uneven = simulate(even(4, 1000, "training.last_stage_layers=14"));
  CHECK(uneven.step_time / simulate(even(4, 1000)).step_time ==
        doctest::Approx(14.0 / 8).epsilon(0.01));
  // 30 layers lie as 7, 8, 8, 7.
  CHECK(simulate(even(4, 1000, "model.num_hidden_layers=30")).step_time /
            simulate(even(4, 1000)).step_time ==
        doctest::Approx(1).epsilon(0.01));
}

TEST_CASE("one slow GPU holds back the whole pipeline, and data parallelism too") {
  CHECK(simulate(even(4, 1000, "cluster.slow_gpu=0.5")).step_time /
            simulate(even(4, 1000)).step_time ==
        doctest::Approx(2).epsilon(0.01));
  const std::string replicas = even(4, 100, "training.pipeline_parallel=1 cluster.nodes=4");
  CHECK(simulate(replicas + " cluster.slow_gpu=0.8").step_time / simulate(replicas).step_time ==
        doctest::Approx(1.25).epsilon(0.01));
}

TEST_CASE("a stage sends each micro-batch's hidden states") {
  const Result result = simulate(even(2, 64, "cluster.gpus_per_node=1 cluster.nodes=2"));
  CHECK(result.traffic[Cause::network].value() == doctest::Approx(2.0 * 64 * 8 * 4096 * 4096));
}

}  // namespace stepsim::sim
