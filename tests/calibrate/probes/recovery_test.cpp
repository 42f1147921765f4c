#include <doctest/doctest.h>

#include <cmath>

#include "calibrate/fit/fit.hpp"
#include "sim/collectives/communicator.hpp"
#include "tests/calibrate/probes/simulated_machine.hpp"
#include "tests/support/scenarios.hpp"

namespace stepsim::calibrate {
namespace {

TEST_CASE("the sweeps and the fit together recover a machine's rates within 3%") {
  for (const Depth depth : {Depth::full, Depth::quick}) {
    // All are 15% or more from what the catalog has for this cluster.
    SimulatedMachine machine;
    machine.flops = 190e12;
    machine.memory_rate = 1.05e12;
    machine.host_link = 11e9;
    machine.bus_rate = 150e9;
    Profile profile = machine.measure(depth);
    profile.cluster =
        tests::scenario_of("model=gpt2 cluster.gpu=a100-sxm-40gb cluster.gpus_per_node=8").cluster;
    const FittedProfile fitted = fit_profile(profile, tests::knowledge().parameters);

    const ByRate& rates = fitted.measured.setups.at(0).rates;
    for (const auto& truth : {std::pair{Rate::bf16, 190.0},
                              {Rate::fp16, 190},
                              {Rate::tf32, 95},
                              {Rate::fp32, 190.0 / 16},
                              {Rate::gpu_memory, 1050},
                              {Rate::launch, 3},
                              {Rate::pcie, 11},
                              {Rate::host_memory, 100},
                              {Rate::cpu_adam_core, 10},
                              {Rate::cpu_adam, 100}}) {
      INFO(name_of(truth.first), " is ", rates[truth.first]);
      CHECK(std::abs(rates[truth.first] / truth.second - 1) < 0.03);
    }

    // 100 MB is no size of the sweep.
    CollectiveScenario scenario{.cluster = fitted.cluster};
    scenario.cluster.measured = std::make_shared<const MeasuredRates>(fitted.measured);
    scenario.op = CollectiveOp::all_reduce;
    scenario.bytes = Bytes{100e6};
    const Seconds time =
        sim::simulate_collective(scenario, tests::knowledge().parameters.links).time;
    CHECK(std::abs(time.value() / (20e-6 + 1.75 * 100e6 / 150e9) - 1) < 0.03);
  }
}

}  // namespace
}  // namespace stepsim::calibrate
