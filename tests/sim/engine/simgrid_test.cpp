// SimGrid's CM02 model, with no latency, cross-traffic or TCP window, is plain max-min sharing.

#include <doctest/doctest.h>

#include <deque>
#include <simgrid/s4u.hpp>
#include <string>

#include "tests/sim/engine/random_graph.hpp"

using namespace stepsim;
using namespace stepsim::sim;
using namespace stepsim::sim::testing;
namespace s4u = simgrid::s4u;

namespace {

/// Random flows over random links, in both simulators. SimGrid allows a process one platform, so
/// each network is an island of it.
class Network {
 public:
  Network(int seed, s4u::NetZone& zone) : dice_(seed), zone_(&zone), seed_(seed) {
    for (int links = 2 + dice_.below(14); links > 0; --links) {
      const double capacity = dice_.between(1e8, 1e10);
      graph.add_resource(capacity);
      links_.push_back(zone.create_link(new_name(), capacity)->seal());
    }
    for (int routes = 2 + dice_.below(14); routes > 0; --routes) add_route();
  }

  void add_flows() {
    for (int flows = 5 + dice_.below(40); flows > 0; --flows) {
      const Task task{.route = dice_.below(static_cast<int>(ends_.size())),
                      .delay = Seconds{dice_.between(0, 2)},
                      .amount = 1e6 * (1 + dice_.below(1000))};
      const TaskId id = graph.add(task);
      simgrid_ends.push_back(0);
      const double limit = graph.routes()[task.route].rate_limit;
      s4u::Mailbox* mailbox = s4u::Mailbox::by_name(new_name());
      s4u::Actor::create(new_name(), ends_[task.route].first, [this, task, limit, mailbox] {
        s4u::this_actor::sleep_for(task.delay.value());
        const s4u::CommPtr flow = mailbox->put_init(this, static_cast<std::uint64_t>(task.amount));
        if (limit != unlimited) flow->set_rate(limit);
        flow->wait();
      });
      s4u::Actor::create(new_name(), ends_[task.route].second, [this, id, mailbox] {
        mailbox->get<Network>();
        simgrid_ends[id] = s4u::Engine::get_clock();
      });
    }
  }

  TaskGraph graph;
  std::vector<double> simgrid_ends;

 private:
  std::string new_name() { return std::to_string(seed_) + "." + std::to_string(names_++); }

  void add_route() {
    std::vector<Use> uses(1 + dice_.below(4));
    std::vector<s4u::LinkInRoute> path;
    for (Use& use : uses) {
      // A weight of two is a link crossed twice.
      const int weight = 1 + dice_.below(2);
      use = {dice_.below(static_cast<int>(links_.size())), 1.0 * weight};
      path.insert(path.end(), weight, s4u::LinkInRoute(links_[use.resource]));
    }
    graph.add_route(uses, dice_.below(4) == 0 ? dice_.between(1e8, 1e9) : unlimited);
    s4u::Host* from = zone_->create_host(new_name(), 1)->seal();
    s4u::Host* to = zone_->create_host(new_name(), 1)->seal();
    zone_->add_route(from->get_netpoint(), to->get_netpoint(), nullptr, nullptr, path, false);
    ends_.emplace_back(from, to);
  }

  Dice dice_;
  s4u::NetZone* zone_;
  int seed_;
  int names_ = 0;
  std::vector<s4u::Link*> links_;
  std::vector<std::pair<s4u::Host*, s4u::Host*>> ends_;
};

}  // namespace

TEST_CASE("random flows on random graphs end when SimGrid's do") {
  const s4u::Engine simgrid("test");
  xbt_log_control_set("root.threshold:warning");
  for (const char* setting : {"network/model:CM02", "network/crosstraffic:0", "network/TCP-gamma:0",
                              "contexts/stack-size:256"}) {
    s4u::Engine::set_config(setting);
  }
  s4u::NetZone* zone = s4u::create_full_zone("islands");
  std::deque<Network> networks;
  for (int seed = 0; seed < 40; ++seed) networks.emplace_back(seed, *zone);
  zone->seal();
  for (Network& network : networks) network.add_flows();
  simgrid.run();

  Engine engine;
  for (const bool crowded : {false, true}) {
    for (Network& network : networks) {
      if (crowded) add_crowd(network.graph);
      const Timeline& timeline = engine.run(network.graph);
      for (std::size_t id = 0; id < network.simgrid_ends.size(); ++id) {
        // Held against the flow's own time, which is stricter than against the clock's.
        const double delay = network.graph.tasks()[id].delay.value();
        CHECK(timeline.tasks[id].end.value() - delay ==
              doctest::Approx(network.simgrid_ends[id] - delay).epsilon(1e-3).scale(0));
      }
    }
  }
}
