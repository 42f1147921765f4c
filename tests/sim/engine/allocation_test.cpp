#include <doctest/doctest.h>

#include <cstdlib>
#include <new>

#include "tests/sim/engine/random_graph.hpp"

using namespace stepsim::sim;

// The sanitizer brings its own allocator.
#ifndef __SANITIZE_ADDRESS__

namespace {

thread_local int allocations = 0;

}  // namespace

void* operator new(std::size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

TEST_CASE("building and running a graph again allocates nothing") {
  TaskGraph graph;
  Engine engine;
  const auto count_allocations = [&](bool crowded) {
    const int before = allocations;
    graph.clear();
    const LaneId lane = graph.add_lane();
    const Use link{graph.add_resource(1)};
    const RouteId route = graph.add_route({&link, 1}, 1);
    for (int i = 0; i < 1000; ++i) {
      const TaskId sent = graph.add({.lane = lane, .route = route, .amount = 2});
      graph.add_dependency(sent, graph.add({.route = route, .amount = 1}));
    }
    if (crowded) testing::add_crowd(graph);
    engine.run(graph);
    return allocations - before;
  };
  for (const bool crowded : {false, true}) {
    CHECK(count_allocations(crowded) > 0);
    CHECK(count_allocations(crowded) == 0);
  }
}

#endif
