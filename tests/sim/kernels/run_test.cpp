#include "sim/kernels/run.hpp"

#include <doctest/doctest.h>

#include <random>

namespace stepsim::sim {

TEST_CASE("a joined run ends when its kernels would, launched one by one") {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> draw(0, 1);
  for (int trial = 0; trial < 500; ++trial) {
    const double host_start = draw(random);
    const double gpu_free = 8 * draw(random);
    double host = host_start;
    double gpu = gpu_free;
    Run run;
    for (int group = 0; group < 5; ++group) {
      const int count = 1 + static_cast<int>(random() % 3);
      const double launch = draw(random);
      const double duration = draw(random);
      for (int kernel = 0; kernel < count; ++kernel) {
        host += launch;
        gpu = std::max(gpu, host) + duration;
      }
      run += Run::kernels(count, Seconds{launch}, Seconds{duration});
    }
    CHECK(std::max(gpu_free + run.gpu.value(), host_start + run.lead.value()) ==
          doctest::Approx(gpu));
    CHECK(host_start + run.host.value() == doctest::Approx(host));
  }
}

TEST_CASE("reading a result stops the host until the GPU has caught up") {
  Run run = Run::kernel(Seconds{1}, Seconds{10});
  run.wait_for_gpu();
  run += Run::kernel(Seconds{2}, Seconds{5});
  CHECK(run.lead.value() == 1 + 10 + 2 + 5);
}

TEST_CASE("a run's peak is the most that it holds on the way") {
  Run run = Run::memory(Bytes{4}, Bytes{6});
  run += Run::memory(Bytes{-3}, Bytes{5});
  run += Run::memory(Bytes{7});
  CHECK(run.peak.value() == 4 + 5);
  CHECK(run.growth.value() == 8);
}

}  // namespace stepsim::sim
