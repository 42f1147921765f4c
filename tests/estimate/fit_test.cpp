#include "estimate/fit.hpp"

#include <doctest/doctest.h>

#include "estimate/least_squares.hpp"
#include "formats/measurements.hpp"
#include "tests/support/scenarios.hpp"

namespace stepsim::estimate {
namespace {

/// Runs on an A100 whose matrix rate is `share`, with times from the simulator itself.
std::vector<Measurement> runs_of(const std::string& team, double share) {
  Parameters truth = tests::knowledge().parameters;
  truth.compute.gemm_share_a100 = share;
  std::vector<Measurement> runs;
  for (const std::string batch : {"2", "4", "8"}) {
    const Scenario job = tests::scenario_of(
        "model=llama-2-7b cluster.gpu=a100-sxm-80gb training.micro_batch=" + batch);
    runs.push_back({.name = batch,
                    .team = team,
                    .scenario = job,
                    .time = sim::simulate(job, truth).step_time});
  }
  return runs;
}

Knowledge only_the_matrix_rate() {
  Knowledge knowledge = tests::knowledge();
  for (std::size_t index = 0; index < Parameters::count; ++index) {
    knowledge.beliefs[index].prior_doubt = Parameters::name(index) == "gemm_share_a100" ? 10 : 0;
  }
  return knowledge;
}

}  // namespace

TEST_CASE("a robust step follows the many and not the outlier, within its bounds") {
  const std::vector<Residual> residuals{{-0.2, 1}, {-0.2, 1}, {-0.2, 1}, {5, 1}};
  const std::vector<double> slopes(4, 1);
  const auto step = [&](const Unknown& unknown) {
    return robust_step(residuals, slopes, {&unknown, 1}, 0.1).front();
  };
  CHECK(step({.doubt = 100, .low = -1, .high = 1}) == doctest::Approx(0.2).epsilon(0.001));
  CHECK(step({.doubt = 100, .low = -1, .high = 0.1}) == doctest::Approx(0.1));
  CHECK(step({.prior = -0.5, .doubt = 1e-4, .low = -1, .high = 1}) == doctest::Approx(-0.5));
}

TEST_CASE("the fit finds the constant behind its runs, and forgets a team that is left out") {
  std::vector<Measurement> runs = runs_of("first", 0.8);
  std::ranges::move(runs_of("second", 0.9), std::back_inserter(runs));
  Fit fit(runs, only_the_matrix_rate());
  fit.improve();
  fit.improve();
  CHECK(fit.parameters().compute.gemm_share_a100 == doctest::Approx(0.85).epsilon(0.01));
  CHECK(fit.without("first").compute.gemm_share_a100 == doctest::Approx(0.9).epsilon(0.002));
  CHECK(fit.without("second").compute.gemm_share_a100 == doctest::Approx(0.8).epsilon(0.002));
}

TEST_CASE("fewer than 80 constants are fitted, each documented and within its bounds") {
  int fitted = 0;
  for (std::size_t index = 0; index < Parameters::count; ++index) {
    const Belief& belief = tests::knowledge().beliefs[index];
    const double value = tests::knowledge().parameters[index];
    INFO(Parameters::name(index));
    CHECK((belief.low > 0 && belief.low <= value && value <= belief.high));
    CHECK_FALSE((belief.meaning.empty() || belief.unit.empty() || belief.source.empty()));
    fitted += belief.prior_doubt > 0 ? 1 : 0;
  }
  CHECK(fitted < 80);
}

TEST_CASE("a run of a file of measurements is its base with its own keys merged in") {
  const std::vector<Measurement> runs =
      formats::read_measurements("validation/measurements/training/hf-docs-nvlink.json");
  REQUIRE(runs.size() == 3);
  const Measurement& run = runs.back();
  const auto& job = std::get<Scenario>(run.scenario);
  CHECK(run.name == "hf-docs-nvlink/ddp-no-nvlink");
  CHECK(run.time.value().value() == doctest::Approx(0.657).epsilon(0.001));
  CHECK(job.cluster.nvlink == Nvlink{});
  CHECK(job.cluster.gpu_at(0).name == "titan-rtx");
}

}  // namespace stepsim::estimate
