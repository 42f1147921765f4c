#include "estimate/anchor.hpp"

#include <doctest/doctest.h>

#include <cmath>

#include "core/words.hpp"
#include "tests/support/doubts.hpp"

using namespace stepsim;
using namespace stepsim::tests;
using doctest::Approx;

namespace {

/// A run of `job` that took `ratio` times the prediction.
Observation off_by(double ratio, const std::string& job) {
  return {scenario_of(job), "", Figure::step_time, ratio * simulate(job).step_time.value()};
}

Estimate anchored(const std::string& job, const std::vector<Observation>& runs,
                  const Knowledge& known = knowledge()) {
  return estimate::estimate(scenario_of(job), runs, known);
}

}  // namespace

TEST_CASE("a linear job's posterior is the Kalman filter's") {
  const Knowledge known = knowledge_with(
      {.inputs = {host_time("a", {0.12, 0.12}), host_time("b", {0.04, 0.04})}, .noise = 0.03});
  const auto [result, anchoring] =
      anchored(host_bound, {off_by(std::exp(0.26), host_bound)}, known);

  // The miss has a deviation of 0.13 (from 12, 4 and 3), and each input takes its share of 169.
  CHECK(anchoring.value().runs.at(0).surprise == Approx(2).epsilon(1e-3));
  CHECK(std::log(anchoring->moved.at(0).cost) == Approx(0.26 * 144 / 169).epsilon(1e-3));
  CHECK(std::log(anchoring->moved.at(1).cost) == Approx(0.26 * 16 / 169).epsilon(1e-3));
  // What is left of the inputs' variance, and the next run's own noise.
  const double deviation = 0.01 * std::sqrt(160.0 * 9 / 169 + 9);
  CHECK(std::log(result.step_time_range.high / result.step_time) ==
        Approx(estimate::reach * deviation).epsilon(1e-3));
  CHECK(anchoring->before.step_time == simulate(host_bound).step_time);
}

TEST_CASE("a run beyond 2.5 deviations, or beyond a bound, moves nothing") {
  Knowledge known = knowledge_with({.inputs = {host_time("a", {0.1, 0.1})}, .noise = 0.01});
  const auto is_accounted_for = [&](double logarithm) {
    const auto [result, anchoring] =
        anchored(host_bound, {off_by(std::exp(logarithm), host_bound)}, known);
    const CheckedRun& run = anchoring.value().runs.at(0);
    CHECK(run.checks.empty() == run.accounted_for);
    CHECK((result.step_time != anchoring->before.step_time) == run.accounted_for);
    return run.accounted_for;
  };
  CHECK(is_accounted_for(0.24));
  CHECK(is_accounted_for(-0.24));
  CHECK_FALSE(is_accounted_for(0.26));
  known.doubts.time_floor = 0.075;  // With it, a deviation is 0.125.
  CHECK(is_accounted_for(0.30));
  CHECK_FALSE(is_accounted_for(0.32));
  known.doubts.inputs[0].bounds.low = 0.95;
  CHECK_FALSE(is_accounted_for(-0.15));
}

TEST_CASE("two runs find a slow link and a slow host, and predict a third") {
  const std::string job = "model=gpt2 cluster.gpu=4090 cluster.pcie=4.0x16 training.seq_len=256 ";
  Parameters truth = knowledge().parameters;
  truth.compute.host_slowness *= 1.4;
  truth.links.staging_share /= 3;
  const auto run = [&](const std::string& changes) {
    const Scenario scenario = scenario_of(job + changes);
    return Observation{scenario, changes, Figure::step_time,
                       sim::simulate(scenario, truth).step_time.value()};
  };
  const std::string third = "cluster.gpus_per_node=2 training.grad_accum=2";
  const auto [result, anchoring] = anchored(job + third, {run(""), run("cluster.gpus_per_node=2")});

  CHECK(anchoring.value().before.step_time.value() < 0.75 * run(third).value);
  CHECK(result.step_time.value() / run(third).value == Approx(1).epsilon(0.04));
  CHECK(result.step_time_range.high / result.step_time_range.low <
        anchoring->before.step_time_range.high / anchoring->before.step_time_range.low);
}

TEST_CASE("of two runs that disagree, the nearer is used, in either order") {
  const Observation near = off_by(1.05, host_bound);
  const Observation far = off_by(0.85, host_bound);
  const Estimate one = anchored(host_bound, {near, far});
  CHECK(one.anchoring.value().runs.at(0).accounted_for);
  CHECK_FALSE(one.anchoring->runs.at(1).accounted_for);
  CHECK(anchored(host_bound, {far, near}).result.step_time == one.result.step_time);
}

TEST_CASE("a run under a cut-off finds the texts' length, and leaves memory at its worst") {
  const std::string job =
      "model=llama-2-7b cluster.gpu=h200 training.peft.rank=8 training.micro_batch=2 "
      "training.seq_len=4096 data.padding=longest ";
  const Observation run{scenario_of(job), "", Figure::step_time,
                        simulate(job + "data.lengths.mean=1000").step_time.value()};
  const Result result = anchored(job, {run}).result;
  CHECK(*result.scenario.data.lengths.mean == Approx(1000).epsilon(0.1));
  CHECK(result.memory.device == simulate(job).memory.device);
}

TEST_CASE("observed memory moves memory, and not time") {
  const std::string job = "model=gpt2 cluster.gpu=a100 training.micro_batch=16";
  const Result usual = simulate(job);
  const Bytes seen = 1.15 * usual.memory.device;
  const auto [result, anchoring] =
      anchored(job, {{scenario_of(job), "", Figure::device, seen.value()}});
  CHECK(result.memory.device / seen == Approx(1).epsilon(0.005));
  CHECK(result.memory.range.high / result.memory.range.low < 1.1);
  CHECK(result.step_time == usual.step_time);
}

TEST_CASE("a link is suspected only where it could explain the gap") {
  const auto checks = [](const std::string& job, double ratio) {
    return joined(anchored(job, {off_by(ratio, job)}).anchoring.value().runs.at(0).checks, " ");
  };
  const std::string two = "cluster.gpus_per_node=2 cluster.pcie=4.0x16 ";
  const std::string of_host = checks(host_bound + two, 2);
  CHECK(of_host.find("PCIe") == std::string::npos);
  CHECK(of_host.find("about the number of GPUs") != std::string::npos);
  CHECK(of_host.find("100 s of loading") != std::string::npos);

  const std::string of_network =
      checks("model=gpt2 cluster.gpu=a10 cluster.nodes=2 cluster.network.speed=25Gbit/s", 30);
  CHECK(of_network.find("A network that carries only") != std::string::npos);
  CHECK(checks("model=gpt2 cluster.gpu=a10 training.grad_accum=8", 0.125).find("one pass") !=
        std::string::npos);
}
