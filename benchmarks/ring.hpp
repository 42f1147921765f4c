#pragma once

#include <benchmark/benchmark.h>

#include <random>
#include <vector>

#include "core/units.hpp"

namespace stepsim::benchmarks {

/// Hosts on a star of duplex links. Each sends its next chunk to the next host once its last chunk
/// has gone and the previous host's has arrived.
struct Ring {
  static constexpr int most_hosts = 1024;
  static constexpr BytesPerSecond link_rate{12.5e9};
  static constexpr Seconds link_latency = microsecond;

  int hosts;
  int rounds;
  std::vector<Bytes> chunks;  ///< Round by round, host by host.

  explicit Ring(const benchmark::State& state)
      : hosts(static_cast<int>(state.range(0))), rounds(81'920 / hosts) {
    std::mt19937 random(1);
    std::uniform_int_distribution<int> size(1'000'000, state.range(1) != 0 ? 1'500'000 : 1'000'000);
    for (int i = 0; i < hosts * rounds; ++i) chunks.emplace_back(size(random));
  }

  /// The simulated time shows that both simulators did the same work.
  void report(benchmark::State& state, Seconds simulated) const {
    state.counters["flows"] = {static_cast<double>(chunks.size()),
                               benchmark::Counter::kIsIterationInvariantRate};
    state.counters["simulated_s"] = simulated.value();
  }
};

}  // namespace stepsim::benchmarks
