#include <benchmark/benchmark.h>

#include <array>
#include <limits>

#include "benchmarks/ring.hpp"
#include "sim/engine/engine.hpp"

namespace stepsim::benchmarks {
namespace {

void build(const Ring& ring, sim::TaskGraph& graph) {
  graph.clear();
  // Host h has lane h, route h, and the resources 2h (up) and 2h + 1 (down).
  for (int i = 0; i < 2 * ring.hosts; ++i) graph.add_resource(Ring::link_rate.value());
  for (int host = 0; host < ring.hosts; ++host) {
    graph.add_lane();
    graph.add_route(std::array{sim::Use{2 * host}, sim::Use{2 * ((host + 1) % ring.hosts) + 1}},
                    std::numeric_limits<double>::infinity());
  }
  for (int round = 0; round < ring.rounds; ++round) {
    for (int host = 0; host < ring.hosts; ++host) {
      const sim::TaskId task =
          graph.add({.lane = host,
                     .route = host,
                     .delay = 2 * Ring::link_latency,
                     .amount = ring.chunks[round * ring.hosts + host].value()});
      const int previous = (host == 0 ? ring.hosts : host) - 1;
      if (round > 0) graph.add_dependency((round - 1) * ring.hosts + previous, task);
    }
  }
}

void engine_ring(benchmark::State& state) {
  const Ring ring(state);
  sim::TaskGraph graph;
  sim::Engine engine;
  Seconds simulated;
  while (state.KeepRunning()) {
    build(ring, graph);
    const sim::Timeline& timeline = engine.run(graph);
    simulated = timeline.tasks[timeline.last].end;
  }
  ring.report(state, simulated);
}

BENCHMARK(engine_ring)
    ->ArgNames({"hosts", "uneven"})
    ->ArgsProduct({{8, Ring::most_hosts}, {0, 1}})
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace stepsim::benchmarks
