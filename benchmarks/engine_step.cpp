// The engine on a graph with the shape of a sharded training step: building it and running it.

#include <benchmark/benchmark.h>

#include <array>
#include <limits>
#include <vector>

#include "sim/engine/engine.hpp"

namespace stepsim::benchmarks {
namespace {

using sim::no_id;

class Step {
 public:
  void build(sim::TaskGraph& graph, int layers) {
    graph.clear();
    graph_ = &graph;
    memory_ = graph.add_pool();
    host_ = graph.add_lane();

    // Kernels take all the SMs, and each collective at full rate a few. The copies share some of
    // the collectives' links.
    const sim::ResourceId sms = graph.add_resource(1);
    uses_.clear();
    for (int i = 0; i < 29; ++i) uses_.push_back({graph.add_resource(1 + 0.01 * i), 1});
    uses_.push_back({sms, 0.1});
    const auto stream = [&](std::span<const sim::Use> uses, double rate_limit) {
      return Stream{graph.add_lane(), graph.add_route(uses, rate_limit)};
    };
    const Stream compute = stream(std::array{sim::Use{sms}}, unlimited);
    const Stream gather = stream(uses_, 0.9);
    const Stream scatter = stream(uses_, 0.8);
    const Stream upload = stream(std::span(uses_).first(6), unlimited);
    const Stream download = stream(std::span(uses_).subspan(4, 6), unlimited);

    sim::TaskId computed = no_id;
    for (int layer = 0; layer < layers; ++layer) {
      const double size = 1e-3 * (1 + 0.13 * (layer % 7));
      const sim::TaskId hook = launch(size);
      const sim::TaskId uploaded = enqueue(upload, 0.4 * size, hook, computed);
      const sim::TaskId gathered = enqueue(gather, 0.6 * size, hook, uploaded);
      computed = enqueue(compute, 0.5 * size, launch(size), no_id);
      const sim::TaskId gradients = enqueue(compute, 0.7 * size, hook, gathered);
      const sim::TaskId reduced = enqueue(scatter, 0.6 * size, launch(size), gradients);
      enqueue(download, 0.3 * size, reduced, no_id);
    }
  }

 private:
  struct Stream {
    sim::LaneId lane;
    sim::RouteId route;
  };
  static constexpr double unlimited = std::numeric_limits<double>::infinity();

  sim::TaskId launch(double size) {
    return graph_->add({.lane = host_, .delay = Seconds{0.45 * size}});
  }

  sim::TaskId enqueue(Stream stream, double amount, sim::TaskId first, sim::TaskId second) {
    const bool is_kernel = stream.route == 0;
    const sim::TaskId task = graph_->add({.lane = stream.lane,
                                          .route = stream.route,
                                          .delay = (is_kernel ? 0 : 20) * microsecond,
                                          .amount = amount,
                                          .pool = memory_,
                                          .takes = mib,
                                          .returns = mib});
    graph_->add_dependency(first, task);
    graph_->add_dependency(second, task);
    return task;
  }

  sim::TaskGraph* graph_ = nullptr;
  sim::PoolId memory_ = no_id;
  sim::LaneId host_ = no_id;
  std::vector<sim::Use> uses_;
};

void engine_step(benchmark::State& state) {
  constexpr int tasks_per_layer = 9;
  Step step;
  sim::TaskGraph graph;
  sim::Engine engine;
  while (state.KeepRunning()) {
    step.build(graph, static_cast<int>(state.range(0) / tasks_per_layer));
    benchmark::DoNotOptimize(&engine.run(graph));
  }
  state.counters["per_task"] = {
      static_cast<double>(graph.tasks().size()),
      benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

BENCHMARK(engine_step)->ArgName("tasks")->Arg(2000)->Arg(6000)->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace stepsim::benchmarks
