#include "planner/compare.hpp"

#include <doctest/doctest.h>

#include <cmath>

#include "estimate/estimate.hpp"
#include "tests/support/doubts.hpp"

using namespace stepsim;
using namespace stepsim::tests;
using doctest::Approx;

namespace {

Option option(const std::string& job, const std::string& changes,
              const Knowledge& known = knowledge(), const std::vector<Observation>& runs = {}) {
  const Alternative alternative{changes, scenario_of(job + changes)};
  return planner::compare(scenario_of(job), {&alternative, 1}, runs, known).options.at(0);
}

double deviation(const Option& option) {
  return std::log(option.speedup_range.high / option.speedup) / estimate::reach;
}

}  // namespace

TEST_CASE("a shared input cancels, and one of each GPU's own counts twice") {
  const Knowledge known = knowledge_with(
      {.inputs = {host_time("shared", {0.5, 0.5}), host_time("own", {0.1, 0.1}, Owner::gpu)}});
  const Option halved = option(host_bound, "data.host_per_sample=50s", known);
  CHECK(halved.speedup == Approx(2).epsilon(1e-3));
  CHECK(deviation(halved) < 1e-3);
  CHECK(halved.verdict == Verdict::faster);

  const Option other_gpu = option(host_bound, "cluster.gpu=3090", known);
  CHECK(deviation(other_gpu) == Approx(0.1 * std::sqrt(2)).epsilon(1e-3));
  CHECK(other_gpu.verdict == Verdict::depends);
  CHECK(other_gpu.depends_on.value().input == "own");
}

TEST_CASE("what no input explains counts as far as the two steps differ") {
  const Knowledge known = knowledge_with({.time_floor = 0.1});
  CHECK(deviation(option(host_bound, "cluster.nvme_speed=1GB/s", known)) == 0);
  // A quarter of the longer step and of its sample is not shared: 0.1 x sqrt(2 x (0.25 + 0.25)).
  CHECK(deviation(option(host_bound, "data.host_per_sample=75s", known)) ==
        Approx(0.1).epsilon(1e-3));
}

TEST_CASE("verdicts change at 3%") {
  const Knowledge sure = knowledge_with({});
  const auto verdict = [&](const std::string& time) {
    return option(host_bound, "data.host_per_sample=" + time, sure).verdict;
  };
  CHECK(verdict("97s") == Verdict::faster);
  CHECK(verdict("97.2s") == Verdict::no_difference);
  CHECK(verdict("103s") == Verdict::no_difference);
  CHECK(verdict("103.2s") == Verdict::slower);
  CHECK(option(host_bound, "training.seq_len=1024 training.micro_batch=1000").verdict ==
        Verdict::does_not_fit);
}

TEST_CASE("a speed-up is of samples a second, not of steps") {
  CHECK(option(host_bound, "cluster.gpus_per_node=2").speedup == Approx(2).epsilon(1e-3));
  CHECK(option(host_bound, "training.micro_batch=2").speedup == Approx(1).epsilon(1e-3));
}

TEST_CASE("a slow real run over PCIe makes a bridge worth more, and surer") {
  const std::string job =
      "model=gpt2-xl cluster.gpu=rtx-a6000 cluster.gpus_per_node=2 cluster.p2p=false "
      "training.strategy=zero3 training.seq_len=512 ";
  Parameters truth = knowledge().parameters;
  truth.links.staging_share /= 4;
  const auto real = [&](const std::string& changes) {
    return sim::simulate(scenario_of(job + changes), truth).step_time.value();
  };
  const std::string bridge = "cluster.nvlink=pairs cluster.p2p=true";
  const Option blind = option(job, bridge);
  const Option informed =
      option(job, bridge, knowledge(), {{scenario_of(job), "", Figure::step_time, real("")}});
  const double gain = real("") / real(bridge);
  CHECK(informed.speedup_before == blind.speedup);
  CHECK(std::abs(informed.speedup - gain) < 0.5 * std::abs(blind.speedup - gain));
  CHECK(informed.speedup_range.low < gain);
  CHECK(informed.speedup_range.high > gain);
}

TEST_CASE("a lower cut-off gains nothing on texts that a real run shows to be short") {
  const std::string job =
      "model=llama-2-7b cluster.gpu=h200 training.peft.rank=8 training.seq_len=4096 "
      "training.micro_batch=4 training.checkpointing=full data.padding=longest ";
  const Observation run{scenario_of(job), "", Figure::step_time,
                        simulate(job + "data.lengths.mean=500").step_time.value()};
  CHECK(option(job, "training.seq_len=2048").verdict == Verdict::depends);
  CHECK(option(job, "training.seq_len=2048", knowledge(), {run}).speedup ==
        Approx(1).epsilon(0.01));
}
