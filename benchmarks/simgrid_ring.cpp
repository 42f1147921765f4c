#include <benchmark/benchmark.h>

#include <simgrid/s4u.hpp>
#include <string>

#include "benchmarks/ring.hpp"

namespace stepsim::benchmarks {
namespace {

namespace s4u = simgrid::s4u;

/// SimGrid allows a process one engine and one platform, so every case takes its hosts from this.
struct Star {
  s4u::Engine engine{"benchmarks"};
  std::vector<s4u::Host*> hosts;

  Star() {
    xbt_log_control_set("root.threshold:warning");
    for (const char* setting :
         {"network/model:CM02", "network/crosstraffic:0", "network/TCP-gamma:0"}) {
      s4u::Engine::set_config(setting);
    }
    s4u::NetZone* zone = s4u::create_star_zone("star");
    for (int i = 0; i < Ring::most_hosts; ++i) {
      const std::string name = std::to_string(i);
      hosts.push_back(zone->create_host(name, 1)->seal());
      const s4u::Link* link = zone->create_split_duplex_link(name, Ring::link_rate.value())
                                  ->set_latency(Ring::link_latency.value())
                                  ->seal();
      zone->add_route(hosts.back()->get_netpoint(), nullptr, nullptr, nullptr,
                      {{link, s4u::LinkInRoute::Direction::UP}}, true);
    }
    zone->seal();
  }
};

void send_chunks(const Ring& ring, int host) {
  s4u::Mailbox* own = s4u::Mailbox::by_name(std::to_string(host));
  s4u::Mailbox* next = s4u::Mailbox::by_name(std::to_string((host + 1) % ring.hosts));
  for (int round = 0; round < ring.rounds; ++round) {
    const Bytes chunk = ring.chunks[round * ring.hosts + host];
    const s4u::CommPtr sending = next->put_async(&host, static_cast<std::uint64_t>(chunk.value()));
    own->get<int>();
    sending->wait();
  }
  own->set_receiver(nullptr);
}

void simgrid_ring(benchmark::State& state) {
  static Star star;
  const Ring ring(state);
  Seconds simulated;
  while (state.KeepRunning()) {
    const double start = s4u::Engine::get_clock();
    for (int host = 0; host < ring.hosts; ++host) {
      const std::string name = std::to_string(host);
      // With a standing receiver, a chunk leaves without waiting to be asked for.
      s4u::Mailbox::by_name(name)->set_receiver(
          s4u::Actor::create(name, star.hosts[host], [&ring, host] { send_chunks(ring, host); }));
    }
    star.engine.run();
    simulated = Seconds{s4u::Engine::get_clock() - start};
  }
  ring.report(state, simulated);
}

BENCHMARK(simgrid_ring)
    ->ArgNames({"hosts", "uneven"})
    ->ArgsProduct({{8, Ring::most_hosts}, {0, 1}})
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace stepsim::benchmarks
