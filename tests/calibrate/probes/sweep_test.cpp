#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "calibrate/sweep/outliers.hpp"
#include "calibrate/sweep/statistics.hpp"
#include "core/words.hpp"
#include "tests/calibrate/probes/simulated_machine.hpp"

namespace stepsim::calibrate {
namespace {

std::vector<Reading> of(const Profile& profile, Probe probe, const std::string& variant = "") {
  std::vector<Reading> readings = profile.readings;
  std::erase_if(readings, [&](const Reading& reading) {
    return reading.probe != probe || (!variant.empty() && reading.variant != variant);
  });
  return readings;
}

std::string left_out(const Profile& profile) {
  std::string all;
  for (const LeftOut& entry : profile.left_out) all.append(entry.what).append("; ");
  return all;
}

auto when(const std::string& key, const std::string& value, const Message& answer) {
  return [=](const Order& order) {
    return order.request.text(key) == value ? std::optional(answer) : std::nullopt;
  };
}

TEST_CASE("median and spread") {
  // Squares about the mean of 4: 9 + 4 + 1 + 36 = 50.
  CHECK(median_of({10, 1, 3, 2}) == 2.5);
  CHECK(spread_of({10, 1, 3, 2}) == doctest::Approx(std::sqrt(50.0 / 3) / 2.5));
  CHECK(is_stable({100, 100.1, 99.9, 100, 100}));
  CHECK_FALSE(is_stable({100, 100, 100, 100}));
  CHECK_FALSE(is_stable({100, 103, 97, 100, 100}));
}

TEST_CASE("eight GPUs are measured whole within two minutes, and every time within 3%") {
  SimulatedMachine machine;
  const Profile profile = machine.measure();
  CHECK(machine.now().value() < 120);
  CHECK(left_out(profile) == "");
  CHECK(joined(profile.warnings, " ") == "");
  CHECK(joined(outliers(profile), " ") == "");

  std::vector<double> spreads;
  for (const Reading& reading : profile.readings) {
    if (reading.overlapped) continue;
    const double truth = machine.true_time(request_for(reading));
    CHECK(std::abs(reading.time.value() / truth - 1) < 0.03);
    spreads.push_back(reading.spread);
  }
  CHECK(median_of(spreads) == doctest::Approx(machine.noise).epsilon(0.15).scale(0));

  CHECK(of(profile, Probe::peer_copy).size() == 56);  // 28 pairs, one way and both.
  CHECK(of(profile, Probe::gpu_adam).size() == 8);
  CHECK(of(profile, Probe::cpu_adam).size() == 7);  // 1, 2, 4 ... 64 threads.
  CHECK(of(profile, Probe::matmul, "fp8").empty());
  for (const std::string_view operation : names<CollectiveOp>) {
    std::set<std::pair<std::size_t, double>> seen;
    for (const Reading& reading : of(profile, Probe::collective, std::string(operation))) {
      seen.emplace(reading.gpus.size(), reading.bytes.value());
    }
    for (const std::size_t gpus : {2, 8}) {
      CHECK(seen.contains({gpus, kib.value()}));
      CHECK(seen.contains({gpus, gib.value()}));
    }
  }
  // One collective, and the product beside it on each GPU.
  CHECK(std::ranges::count(profile.readings, true, &Reading::overlapped) == 9);
}

TEST_CASE("the time holds on slow machines too, and the main figures are there") {
  for (const double bus_rate : {200e9, 10e9, 1.4e9}) {
    for (const Depth depth : {Depth::quick, Depth::full}) {
      CAPTURE(bus_rate);
      SimulatedMachine machine;
      machine.bus_rate = bus_rate;
      machine.flops = bus_rate > 2e9 ? 250e12 : 70e12;
      const Profile profile = machine.measure(depth);
      CAPTURE(left_out(profile));
      CHECK(machine.now().value() < (depth == Depth::quick ? 20 : 120));
      for (const std::string_view operation : names<CollectiveOp>) {
        const auto readings = of(profile, Probe::collective, std::string(operation));
        CHECK(std::ranges::any_of(readings, [](auto& one) { return one.bytes >= 16 * mib; }));
      }
      CHECK(of(profile, Probe::gpu_memory, "kernel").size() == 8);
      CHECK(of(profile, Probe::host_to_device).size() >= 2);
    }
  }
}

TEST_CASE("a quiet machine is let go sooner than a noisy one, which is called so") {
  SimulatedMachine quiet;
  SimulatedMachine noisy;
  quiet.noise = 0.001;
  noisy.noise = 0.15;
  quiet.measure();
  const std::string warnings = joined(outliers(noisy.measure()), " ");
  CHECK(quiet.history.size() < noisy.history.size());
  CHECK(warnings.find("The times of matrix products varied by 1") != std::string::npos);
}

TEST_CASE("each generation is asked only for what it has") {
  const auto precisions = [](int capability) {
    SimulatedMachine machine;
    machine.gpus = 1;
    machine.capability = capability;
    std::set<std::string> seen;
    for (const Reading& reading : of(machine.measure(), Probe::matmul))
      seen.insert(reading.variant);
    return joined(seen, " ");
  };
  CHECK(precisions(61) == "fp16 fp32");
  CHECK(precisions(75) == "fp16 fp32");
  CHECK(precisions(86) == "bf16 fp16 fp32 tf32");
  CHECK(precisions(89) == "bf16 fp16 fp32 fp8 tf32");
}

TEST_CASE("buffers fit in the memory that is free") {
  SimulatedMachine machine;
  machine.free_memory = 1e9;
  const Profile profile = machine.measure();
  for (const Order& order : machine.history) {
    const Message& request = order.request;
    if (request.numbers("gpus").empty()) continue;
    const double rows = request.number("rows");
    const double columns = request.number("columns");
    const double matrices = 4 * (rows * columns + (rows + columns) * request.number("depth"));
    CHECK(matrices + 2 * request.number("bytes") < 1e9);
  }
  CHECK(left_out(profile).starts_with("the largest matrix products; the largest collectives"));
  CHECK_FALSE(of(profile, Probe::matmul).empty());
}

TEST_CASE("a hung collective is reported once, and costs no other reading") {
  SimulatedMachine machine;
  machine.gpus = 2;
  machine.fault = when("probe", "collective", probes::refusal("hung", ""));
  const Profile profile = machine.measure();
  REQUIRE(profile.warnings.size() == 1);
  CHECK(profile.warnings[0].starts_with("The probe of all_reduce on GPUs 0, 1 hung for "));
  CHECK(profile.warnings[0].find("NCCL_P2P_DISABLE=1") != std::string::npos);
  CHECK(of(profile, Probe::collective).empty());
  CHECK(of(profile, Probe::peer_copy).size() == 2);
}

TEST_CASE("wrong data gives no reading, and the probe is given up after two pairs") {
  SimulatedMachine machine;
  machine.fault = when("probe", "peer-copy", probes::refusal("wrong", ""));
  const Profile profile = machine.measure();
  REQUIRE(profile.warnings.size() == 2);
  CHECK(profile.warnings[1].find("GPUs 0, 2 delivered wrong data") != std::string::npos);
  CHECK(left_out(profile).ends_with("any further copies between GPUs; "));
  CHECK(of(profile, Probe::peer_copy).empty());
  CHECK_FALSE(of(profile, Probe::collective).empty());
}

TEST_CASE("a precision that fails or has no kernel leaves the others") {
  for (const char* const status : {"failed", "unsupported"}) {
    SimulatedMachine machine;
    machine.gpus = 1;
    machine.fault = when("variant", "tf32", probes::refusal(status, "no"));
    const Profile profile = machine.measure();
    CHECK(left_out(profile) == "matrix products (tf32) on GPU 0; ");
    CHECK(of(profile, Probe::matmul, "bf16").size() == 11);
  }
}

TEST_CASE("Ctrl-C keeps what was measured") {
  SimulatedMachine machine;
  Profile profile;
  const Progress stop = [](std::string_view stage, double) {
    if (stage == "timing collectives") throw Interrupted();
  };
  CHECK_THROWS_AS(machine.measure(profile, {.progress = stop}), Interrupted);
  CHECK(of(profile, Probe::peer_copy).size() == 56);
  CHECK(of(profile, Probe::collective).empty());
}

TEST_CASE("a slow GPU and a slow link are named by their node") {
  SimulatedMachine machine;
  machine.node_count = 4;
  machine.noise = 0;
  machine.slowness = [](const Order& order, int gpu) {
    if (order.request.number("peer") == 3) return 2.0;
    return order.node == 2 && gpu == 5 && order.request.text("probe") == "matmul" ? 1.25 : 1;
  };
  const Profile profile = machine.measure();
  CHECK(machine.now().value() < 180);
  CHECK(joined(outliers(profile), "\n") ==
        "On node 2 (host-2): GPU 5 is slow: it takes 25% longer than the others at matrix "
        "products.\n"
        "On node 3 (host-3): this node is slow: it takes 100% longer than the others at TCP "
        "transfers with node 0.");
  CHECK(std::ranges::count(of(profile, Probe::collective, "broadcast"), 4, &Reading::nodes) == 11);

  // The nodes of a pair are its ranks 0 and 1.
  const Order& last = machine.history.back();
  CHECK(last.node == 3);
  CHECK(last.request.text("node") == "1");
  CHECK(last.request.text("nodes") == "2");
}

TEST_CASE("a node that goes away takes only its own readings with it") {
  SimulatedMachine machine;
  machine.node_count = 3;
  machine.gpus = 1;
  machine.fault = [](const Order& order) {
    const bool gone = order.node == 1 && order.request.text("probe") == "matmul";
    return gone ? std::optional(probes::refusal("gone", "")) : std::nullopt;
  };
  const Profile profile = machine.measure();
  CHECK(left_out(profile) == "the rest of node 1 (host-1); ");
  CHECK(of(profile, Probe::matmul, "bf16").size() == 22);
  CHECK(of(profile, Probe::host_memory).size() == 6);
}

}  // namespace
}  // namespace stepsim::calibrate
