#include <doctest/doctest.h>

#include <bit>
#include <cmath>
#include <map>
#include <set>

#include "calibrate/host/adam.hpp"
#include "calibrate/nodes/launch.hpp"
#include "calibrate/nodes/station.hpp"
#include "calibrate/program.hpp"
#include "calibrate/toolkit/toolkit.hpp"
#include "core/error.hpp"
#include "core/progress.hpp"
#include "probes/pattern.hpp"

namespace stepsim::calibrate {
namespace {

TEST_CASE("a program's output, errors and status are kept apart") {
  const auto finished =
      run_program({"sh", "-c", "echo \"$0\"; echo b >&2; exit 3", "a; b"}, Seconds{60});
  REQUIRE(finished);
  CHECK(finished->output == "a; b\n");
  CHECK(finished->errors == "b\n");
  CHECK(finished->status == 3);
  CHECK_FALSE(run_program({"stepsim-has-no-such-program"}, Seconds{60}));
  CHECK_FALSE(run_program({"sleep", "600"}, Seconds{0.05})->status);
}

TEST_CASE("the probes are started again after a hang, a crash, a failure or nonsense") {
  Station station({.probes = "tests/calibrate/probes/fake_probes.py"});
  const auto ask = [&](const char* probe, double limit = 60) {
    return station.answer(Message().set("probe", probe), Seconds{limit});
  };
  std::set<std::string> processes{ask("who").text("process")};
  CHECK(ask("refuse").text("status") == "unsupported");
  CHECK(processes.contains(ask("who").text("process")));

  CHECK(ask("hang", 0.2).text("status") == "hung");
  processes.insert(ask("who").text("process"));
  CHECK(ask("crash").text("reason") == "its last words");
  processes.insert(ask("who").text("process"));
  CHECK(ask("fail").text("reason") == "cudaMalloc: an illegal memory access");
  processes.insert(ask("who").text("process"));
  CHECK(ask("babble").text("reason") == "the probes' answer makes no sense");
  processes.insert(ask("who").text("process"));
  CHECK(processes.size() == 5);
  CHECK_FALSE(processes.contains(""));
}

TEST_CASE("Ctrl-C ends the wait for hung probes") {
  Station station(
      {.probes = "tests/calibrate/probes/fake_probes.py", .waiting = [waits = 0]() mutable {
         if (++waits == 5) throw Interrupted();
       }});
  CHECK_THROWS_AS((void)station.answer(Message().set("probe", "hang"), Seconds{600}), Interrupted);
}

TEST_CASE("the vectorised Adam is Adam, also past the last whole vector") {
  constexpr std::size_t count = 37;
  std::vector<float> weights(count, 1);
  std::vector<float> means(count, 1);
  std::vector<float> variances(count, 4);
  const std::vector<float> gradients(count, 2);
  adam_step(weights.data(), gradients.data(), means.data(), variances.data(), count);
  for (std::size_t index = 0; index < count; ++index) {
    CHECK(means[index] == doctest::Approx(1.1));
    CHECK(variances[index] == doctest::Approx(4));
    CHECK(std::abs(weights[index] - (1 - 1e-4 * (1.1 / 2 + 0.01))) < 1e-7);
  }
}

TEST_CASE("what must arrive, worked out for the second of three ranks") {
  using probes::Exchange;
  // Ranks 0, 1 and 2 send 1 32 63, 18 49 80 and 35 66 97.
  const auto arrives = [](Exchange exchange) {
    const probes::Delivery delivery{exchange, 1, 3, 3};
    std::vector<float> values(delivery.received());
    for (std::size_t index = 0; index < values.size(); ++index) values[index] = delivery.at(index);
    return values;
  };
  using Values = std::vector<float>;
  CHECK(arrives(Exchange::all_reduce) == Values{54, 147, 240});
  CHECK(arrives(Exchange::reduce_scatter) == Values{147});
  CHECK(arrives(Exchange::all_gather) == Values{1, 18, 35});
  CHECK(arrives(Exchange::all_to_all) == Values{32, 49, 66});
  CHECK(arrives(Exchange::broadcast) == Values{1, 32, 63});
  CHECK(arrives(Exchange::send_recv) == Values{1, 32, 63});
}

TEST_CASE("random data is of both signs, and never zero, huge or NaN") {
  int negative = 0;
  for (std::size_t index = 0; index < 1000; ++index) {
    for (const std::uint32_t bits :
         {probes::random_bits({8, 23}, index), probes::random_bits({8, 7}, index) << 16}) {
      const auto value = std::bit_cast<float>(bits);
      CHECK((std::abs(value) >= 1.0 / 16 && std::abs(value) < 2));
      negative += value < 0;
    }
    const std::uint32_t exponent = probes::random_bits({4, 3}, index) >> 3 & 15;
    CHECK((exponent >= 3 && exponent <= 7));  // Its bias is 7.
  }
  CHECK(std::abs(negative - 1000) < 100);
}

Launch launch(std::map<std::string, std::string> variables,
              const std::optional<std::string>& rendezvous = {}) {
  return launch_from([&](const char* name) { return variables[name]; }, rendezvous);
}

TEST_CASE("ranks and the rendezvous come from each launcher's environment") {
  CHECK(launch({}).ranks == 1);
  CHECK(launch({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "4"}}).ranks == 1);  // A batch script.

  const Launch torchrun = launch({{"RANK", "3"},
                                  {"WORLD_SIZE", "4"},
                                  {"MASTER_ADDR", "a"},
                                  {"MASTER_PORT", "29500"},
                                  {"SLURM_PROCID", "1"},
                                  {"SLURM_STEP_NUM_TASKS", "2"}});
  CHECK(torchrun.rank == 3);
  CHECK(torchrun.host == "a");
  CHECK(torchrun.port == 29501);

  for (const auto& [nodes, host] : std::map<std::string, std::string>{
           {"gpu[03-06,09]-ib,b", "gpu03-ib"}, {"a-1,a-2", "a-1"}, {"r[1,2]n[7-8]", "r1n7"}}) {
    CHECK(
        launch(
            {{"SLURM_PROCID", "1"}, {"SLURM_STEP_NUM_TASKS", "2"}, {"SLURM_STEP_NODELIST", nodes}})
            .host == host);
  }

  std::map<std::string, std::string> mpirun{{"OMPI_COMM_WORLD_RANK", "1"},
                                            {"OMPI_COMM_WORLD_SIZE", "2"}};
  CHECK_THROWS_WITH_AS(launch(mpirun), doctest::Contains("--rendezvous"), InputError);
  CHECK(launch(mpirun, "a:4000").port == 4000);
  CHECK(launch(mpirun, "a:4000").host == "a");
  CHECK_THROWS_AS(launch(mpirun, "a:http"), InputError);
  mpirun["OMPI_MCA_orte_hnp_uri"] = "9.0;tcp://192.0.2.1,192.0.2.9:4711";
  CHECK(launch(mpirun).host == "192.0.2.1");
  mpirun["OMPI_COMM_WORLD_LOCAL_SIZE"] = "2";
  CHECK(launch(mpirun).host == "127.0.0.1");
  mpirun["OMPI_COMM_WORLD_RANK"] = "2";
  CHECK_THROWS_AS(launch(mpirun), InputError);
}

TEST_CASE("CUDA is chosen by the driver, the GPUs' age and PyTorch") {
  CHECK(version_to_fetch({580, 90, 90}, {}).major == 13);
  CHECK(version_to_fetch({570, 90, 90}, {}).major == 12);
  CHECK(version_to_fetch({580, 70, 86}, CudaVersion{13, 0}).major == 12);
  CHECK(version_to_fetch({580, 86, 86}, CudaVersion{12, 6}) == CudaVersion{12, 6});
  CHECK(version_to_fetch({570, 120, 120}, CudaVersion{12, 6}) == CudaVersion{12, 9});
  CHECK(version_to_fetch({535, 61, 61}, CudaVersion{11, 8}).major == 12);
  CHECK_THROWS_AS((void)version_to_fetch({470, 70, 70}, {}), InputError);
}

}  // namespace
}  // namespace stepsim::calibrate
