#include "sim/engine/engine.hpp"

#include <doctest/doctest.h>

#include <stdexcept>

#include "tests/sim/engine/random_graph.hpp"

using namespace stepsim;
using namespace stepsim::sim;

using stepsim::sim::testing::unlimited;

TEST_CASE("an empty graph has no last task") {
  Engine engine;
  const Timeline& timeline = engine.run(TaskGraph{});
  CHECK(timeline.tasks.empty());
  CHECK(timeline.last == no_id);
}

TEST_CASE("a lane runs its tasks in order, though a later one is ready first") {
  TaskGraph graph;
  const LaneId lane = graph.add_lane();
  const TaskId first = graph.add({.lane = lane, .delay = Seconds{1}});
  const TaskId second = graph.add({.lane = lane, .delay = Seconds{2}});
  const TaskId added_last = graph.add({.delay = Seconds{4}});
  const TaskId beside = graph.add({.delay = Seconds{3}});
  graph.add_dependency(added_last, first);
  graph.add_dependency(beside, second);
  graph.add_dependency(no_id, beside);

  Engine engine;
  const Timeline& timeline = engine.run(graph);
  CHECK(timeline.tasks[beside].end.value() == 3);
  CHECK(timeline.tasks[first].start.value() == 4);
  CHECK(timeline.tasks[second].start.value() == 5);
  CHECK(timeline.tasks[second].end.value() == 7);

  CHECK(timeline.last == second);
  CHECK(timeline.tasks[second].waited_for == first);
  CHECK(timeline.tasks[first].waited_for == added_last);
  CHECK(timeline.tasks[added_last].waited_for == no_id);
}

TEST_CASE("a flow takes no capacity during its delay") {
  TaskGraph graph;
  const Use link[] = {{graph.add_resource(10)}};
  const RouteId route = graph.add_route(link, unlimited);
  const TaskId early = graph.add({.route = route, .amount = 30});
  const TaskId late = graph.add({.route = route, .delay = Seconds{2}, .amount = 40});

  // Alone, the first moves 20 by 2 s; its last 10 at half the rate take until 4 s. By then the
  // second has moved 10, and its last 30 take 3 s.
  Engine engine;
  const Timeline& timeline = engine.run(graph);
  CHECK(timeline.tasks[early].end.value() == 4);
  CHECK(timeline.tasks[late].start.value() == 0);
  CHECK(timeline.tasks[late].end.value() == 7);
}

TEST_CASE("tasks of no length pass at one instant, however long their chain") {
  TaskGraph graph;
  const LaneId lane = graph.add_lane();
  const RouteId instant = graph.add_route({}, unlimited);
  const RouteId slow = graph.add_route({}, 1);
  graph.add({.lane = lane, .delay = Seconds{1}});
  graph.add({.lane = lane, .route = instant, .amount = 5});
  graph.add({.lane = lane, .route = slow, .amount = 0});
  TaskId last = no_id;
  for (int i = 0; i < 200'000; ++i) last = graph.add({.lane = lane});

  Engine engine;
  const Timeline& timeline = engine.run(graph);
  CHECK(timeline.last == last);
  CHECK(timeline.tasks[last].end.value() == 1);
}

TEST_CASE("memory is taken at a start and returned at an end") {
  TaskGraph graph;
  const LaneId lane = graph.add_lane();
  const PoolId other = graph.add_pool();
  const PoolId pool = graph.add_pool();
  const auto hold = [&](LaneId on, double seconds, double takes, double returns) {
    return graph.add({.lane = on,
                      .delay = Seconds{seconds},
                      .pool = pool,
                      .takes = Bytes{takes},
                      .returns = Bytes{returns}});
  };
  PoolRun expected;

  SUBCASE("tasks that overlap add up") {
    hold(lane, 2, 10, 10);
    hold(no_id, 1, 5, 2);
    expected = {.peak = Bytes{15}, .left = Bytes{3}};
  }
  SUBCASE("a task of no length has its peak, and its successor reuses the memory") {
    hold(lane, 0, 10, 10);
    hold(lane, 0, 7, 7);
    expected = {.peak = Bytes{10}};
  }
  SUBCASE("at one instant a take comes before the return that waits for it") {
    const TaskId frees = hold(no_id, 0, 0, 10);
    hold(lane, 1, 10, 0);
    graph.add_dependency(hold(lane, 0, 4, 0), frees);
    expected = {.peak = Bytes{14}, .left = Bytes{4}};
  }
  SUBCASE("an end comes before an unrelated start at the same instant") {
    hold(lane, 1, 0, 0);
    hold(lane, 1, 10, 10);
    hold(no_id, 1, 8, 8);
    expected = {.peak = Bytes{10}};
  }

  Engine engine;
  const Timeline& timeline = engine.run(graph);
  CHECK(timeline.pools[pool].peak.value() == expected.peak.value());
  CHECK(timeline.pools[pool].left.value() == expected.left.value());
  CHECK(timeline.pools[other].peak.value() == 0);
}

TEST_CASE("a task that cannot end is named, and the engine can be used again") {
  TaskGraph graph;
  const LaneId lane = graph.add_lane();
  graph.add({.lane = lane, .delay = Seconds{1}});
  const char* message = "task 1 (lane 0, label 7) never ends: deadlock";

  SUBCASE("it waits for one behind it on its lane") {
    const TaskId first = graph.add({.lane = lane, .label = 7});
    graph.add_dependency(graph.add({.lane = lane}), first);
  }
  SUBCASE("its resource has no capacity") {
    const Use link[] = {{graph.add_resource(0)}};
    graph.add({.lane = lane, .route = graph.add_route(link, 1), .amount = 1, .label = 7});
  }
  SUBCASE("its delay is not a number") {
    graph.add({.lane = lane, .delay = Seconds{unlimited * 0}, .label = 7});
    message = "task 1 (lane 0, label 7) has a length that is not a number";
  }

  Engine engine;
  CHECK_THROWS_WITH_AS(engine.run(graph), message, std::logic_error);
  graph.clear();
  graph.add({.route = graph.add_route({}, 2), .amount = 6});
  CHECK(engine.run(graph).tasks[0].end.value() == 3);
}
