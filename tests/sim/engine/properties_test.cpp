#include <doctest/doctest.h>

#include <algorithm>
#include <array>

#include "tests/sim/engine/random_graph.hpp"

using namespace stepsim;
using namespace stepsim::sim;
using namespace stepsim::sim::testing;

namespace {

/// Replays a timeline: what each task moves between its delay and its end, with all rates solved
/// from nothing in every interval.
std::vector<double> amounts_moved(const TaskGraph& graph, const Timeline& timeline) {
  const auto tasks = graph.tasks();
  std::vector<Seconds> instants;
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    instants.push_back(timeline.tasks[i].start + tasks[i].delay);
    instants.push_back(timeline.tasks[i].end);
  }
  const std::vector<Seconds> spans = instants;
  std::ranges::sort(instants);

  std::vector<double> moved(tasks.size());
  FairShares shares;
  for (std::size_t k = 1; k < instants.size(); ++k) {
    if (instants[k] == instants[k - 1]) continue;
    shares.reset(graph);
    std::vector<std::size_t> moving;
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      if (spans[2 * i] >= instants[k] || spans[2 * i + 1] < instants[k]) continue;
      REQUIRE(tasks[i].route != no_id);
      moving.push_back(i);
      shares.add_flows(tasks[i].route, 1);
    }
    shares.solve();
    const double length = (instants[k] - instants[k - 1]).value();
    for (const std::size_t i : moving) moved[i] += shares.rate(tasks[i].route) * length;
  }
  return moved;
}

std::vector<double> ends(const Timeline& timeline) {
  std::vector<double> result;
  result.reserve(timeline.tasks.size());
  for (const TaskRun& run : timeline.tasks) result.push_back(run.end.value());
  return result;
}

}  // namespace

TEST_CASE("a ring all-reduce takes 2 (n - 1) (latency + payload / (n x slowest link))") {
  constexpr double payload = 1e9;
  constexpr double latency = 5e-6;
  constexpr double slowest = 10e9;
  Engine engine;
  for (const int ranks : {2, 8, 300}) {
    TaskGraph graph;
    for (int rank = 0; rank < ranks; ++rank) {
      graph.add_lane();
      graph.add_route(std::array{Use{graph.add_resource(rank == 1 ? slowest : 25e9)}}, unlimited);
    }
    for (int round = 0; round < 2 * (ranks - 1); ++round) {
      for (int rank = 0; rank < ranks; ++rank) {
        const TaskId task = graph.add(
            {.lane = rank, .route = rank, .delay = Seconds{latency}, .amount = payload / ranks});
        if (round > 0) graph.add_dependency((round - 1) * ranks + (rank + ranks - 1) % ranks, task);
      }
    }
    const Timeline& timeline = engine.run(graph);
    CHECK(timeline.tasks[timeline.last].end.value() ==
          doctest::Approx(2 * (ranks - 1) * (latency + payload / (ranks * slowest))).epsilon(1e-9));
  }
}

TEST_CASE("on random graphs each task starts when it may, and ends when its amount is moved") {
  Engine engine;
  for (int seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    RandomGraph random(seed, 120);
    if (seed % 2 == 0) add_crowd(random.graph);
    const Timeline& timeline = engine.run(random.graph);
    const std::vector<double> moved = amounts_moved(random.graph, timeline);

    for (std::size_t id = 0; id < random.predecessors.size(); ++id) {
      const Task& task = random.graph.tasks()[id];
      const TaskRun& run = timeline.tasks[id];
      REQUIRE(moved[id] == doctest::Approx(task.route == no_id ? 0 : task.amount).epsilon(1e-9));
      REQUIRE(run.end >= run.start + task.delay);
      REQUIRE(run.end <= timeline.tasks[timeline.last].end);

      const std::vector<TaskId>& predecessors = random.predecessors[id];
      Seconds ready;
      for (const TaskId before : predecessors) ready = std::max(ready, timeline.tasks[before].end);
      REQUIRE(run.start == ready);
      if (predecessors.empty()) {
        REQUIRE(run.waited_for == no_id);
      } else {
        REQUIRE(std::ranges::count(predecessors, run.waited_for) > 0);
        REQUIRE(timeline.tasks[run.waited_for].end == ready);
      }
    }
  }
}

TEST_CASE("a pool's peak is the most that overlapping tasks hold, and it ends empty") {
  Engine engine;
  for (int seed = 0; seed < 20; ++seed) {
    CAPTURE(seed);
    const RandomGraph random(seed, 120);
    const Timeline& timeline = engine.run(random.graph);
    // A task of no length holds its memory with some or all of those that start with it.
    Range<Bytes> peak;
    for (std::size_t at = 0; at < timeline.tasks.size(); ++at) {
      const Seconds now = timeline.tasks[at].start;
      Bytes held;
      for (std::size_t id = 0; id < timeline.tasks.size(); ++id) {
        const TaskRun& run = timeline.tasks[id];
        if (run.start <= now && now < run.end) held += random.graph.tasks()[id].takes;
      }
      const Bytes passing =
          timeline.tasks[at].end == now ? random.graph.tasks()[at].takes : Bytes{};
      peak = {std::max(peak.low, held), std::max(peak.high, held + passing)};
    }
    CHECK(timeline.pools[0].peak >= peak.low);
    CHECK(timeline.pools[0].peak <= peak.high);
    CHECK(timeline.pools[0].left.value() == 0);
  }
}

TEST_CASE("remembered rates give the times that solving gives, also when mixes or seats run out") {
  Engine engine;
  for (int seed = 0; seed < 20; ++seed) {
    CAPTURE(seed);
    RandomGraph random(seed, 4000, seed % 2 == 0 ? 16 : 300);
    const std::vector<double> remembered = ends(engine.run(random.graph));
    add_crowd(random.graph);
    std::vector<double> solved = ends(engine.run(random.graph));
    solved.resize(remembered.size());
    CHECK(std::ranges::equal(remembered, solved,
                             [](double a, double b) { return a == doctest::Approx(b); }));
  }
}

TEST_CASE("an engine's earlier runs leave no trace in the next") {
  Engine used;
  for (int seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    RandomGraph random(seed, 50 + 100 * (seed % 3));
    if (seed % 2 == 0) add_crowd(random.graph);
    Engine fresh;
    const Timeline& expected = fresh.run(random.graph);
    const Timeline& timeline = used.run(random.graph);
    CHECK(ends(timeline) == ends(expected));
    CHECK(std::ranges::equal(timeline.tasks, expected.tasks, {}, &TaskRun::waited_for,
                             &TaskRun::waited_for));
    CHECK(timeline.last == expected.last);
    CHECK(timeline.pools[0].peak == expected.pools[0].peak);
  }
}
