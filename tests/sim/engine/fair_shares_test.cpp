#include "sim/engine/fair_shares.hpp"

#include <doctest/doctest.h>

#include <algorithm>

#include "tests/sim/engine/random_graph.hpp"

using namespace stepsim;
using namespace stepsim::sim;
using namespace stepsim::sim::testing;

namespace {

RouteId add_route(TaskGraph& graph, const std::vector<Use>& uses, double rate_limit = unlimited) {
  return graph.add_route(uses, rate_limit);
}

void check_rates(const TaskGraph& graph, const std::vector<int>& flows,
                 const std::vector<double>& expected) {
  FairShares shares;
  shares.reset(graph);
  for (RouteId route = 0; route < std::ssize(flows); ++route) shares.add_flows(route, flows[route]);
  shares.solve();
  for (RouteId route = 0; route < std::ssize(flows); ++route) {
    CHECK(shares.rate(route) == doctest::Approx(expected[route]).epsilon(1e-12));
  }
}

/// The definition: no resource is overfull, and every flow is at its limit or is the fastest on a
/// full resource. Only one set of rates meets it.
bool is_max_min_fair(const TaskGraph& graph, const std::vector<int>& flows,
                     const FairShares& shares) {
  constexpr double slack = 1e-9;
  std::vector<double> left(graph.capacities().begin(), graph.capacities().end());
  std::vector<double> fastest(left.size());
  for (RouteId route = 0; route < std::ssize(flows); ++route) {
    if (flows[route] == 0) continue;
    for (const Use& use : uses_of(graph, route)) {
      left[use.resource] -= flows[route] * use.weight * shares.rate(route);
      fastest[use.resource] = std::max(fastest[use.resource], shares.rate(route));
    }
  }
  for (RouteId route = 0; route < std::ssize(flows); ++route) {
    if (flows[route] == 0) continue;
    const double rate = shares.rate(route);
    const double limit = graph.routes()[route].rate_limit;
    const bool held = std::ranges::any_of(uses_of(graph, route), [&](const Use& use) {
      return left[use.resource] < slack && rate > fastest[use.resource] - slack;
    });
    if (rate > limit + slack || (rate < limit - slack && !held)) return false;
  }
  return std::ranges::min(left) > -slack;
}

}  // namespace

TEST_CASE("max-min shares by hand") {
  TaskGraph graph;
  const ResourceId narrow = graph.add_resource(6);
  const ResourceId wide = graph.add_resource(20);

  SUBCASE("what a flow cannot use of one link goes to the others") {
    add_route(graph, {{narrow}});
    add_route(graph, {{narrow}, {wide}});
    add_route(graph, {{wide}});
    // Three flows halt at 6 / 3; the other two split 20 - 2.
    check_rates(graph, {2, 1, 2}, {2, 2, 9});
  }
  SUBCASE("weights give equal rates, not equal parts") {
    add_route(graph, {{wide, 1}});
    add_route(graph, {{wide, 4}});
    check_rates(graph, {1, 1}, {4, 4});
  }
  SUBCASE("a rate limit leaves the rest to others") {
    add_route(graph, {{wide, 2}}, 3);
    add_route(graph, {{wide}}, 15);
    add_route(graph, {}, 50);
    check_rates(graph, {1, 1, 2}, {3, 14, 50});
  }
  SUBCASE("a use of no weight holds nothing back") {
    add_route(graph, {{narrow}});
    add_route(graph, {{narrow, 0}, {wide}});
    check_rates(graph, {1, 1}, {6, 20});
  }
  SUBCASE("a tiny weight keeps its precision beside a large one") {
    add_route(graph, {{wide, 1}}, 10);
    add_route(graph, {{wide, 1e-11}});
    check_rates(graph, {1, 1}, {10, 1e12});
  }
}

TEST_CASE("only the routes connected to a change are solved again") {
  TaskGraph graph;
  const ResourceId left = graph.add_resource(1);
  const ResourceId right = graph.add_resource(1);
  const RouteId on_left = add_route(graph, {{left}});
  const RouteId on_right = add_route(graph, {{right}});
  const RouteId on_both = add_route(graph, {{left}, {right}});
  FairShares shares;
  shares.reset(graph);
  const auto solved_after = [&](RouteId route, int count) {
    shares.add_flows(route, count);
    return shares.solve().size();
  };
  CHECK(solved_after(on_left, 1) == 1);
  CHECK(solved_after(on_right, 1) == 1);
  CHECK(solved_after(on_both, 1) == 3);
  CHECK(solved_after(on_left, 1) == 3);
  CHECK(solved_after(on_both, -1) == 3);
  CHECK(solved_after(on_left, -1) == 1);
}

TEST_CASE("rates stay max-min fair as flows come and go") {
  FairShares shares;
  for (int seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    TaskGraph graph;
    add_random_routes(graph, dice);
    shares.reset(graph);
    std::vector<int> flows(graph.routes().size());
    for (int round = 0; round < 50; ++round) {
      for (int changes = 1 + dice.below(3); changes > 0; --changes) {
        const RouteId route = dice.below(static_cast<int>(flows.size()));
        const int count = flows[route] > 0 && dice.below(3) > 0 ? -1 : 1;
        flows[route] += count;
        shares.add_flows(route, count);
      }
      shares.solve();
      REQUIRE(is_max_min_fair(graph, flows, shares));
    }
  }
}
