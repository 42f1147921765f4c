#include <doctest/doctest.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "formats/constants.hpp"
#include "sim/collectives/communicator.hpp"
#include "tests/topology/clusters.hpp"

namespace stepsim::tests {
namespace {

using enum CollectiveOp;

struct Case {
  std::string keys;
  Cluster cluster;
  sim::Group group;
  CollectiveOp op = all_reduce;
  Bytes bytes;

  [[nodiscard]] double seconds(const LinkParameters& links) const {
    const Cluster whole = completed(cluster);
    const topology::Machine machine(whole, links);
    sim::Communicator communicator(machine, group, links);
    return communicator.idle_time(communicator.flow(op, bytes)).value();
  }
};

class RandomCases {
 public:
  Case next() {
    const int gpus = pick({1, 2, 3, 4, 5, 6, 7, 8});
    const int nodes = gpus == 1 ? pick({2, 3, 64}) : pick({1, 1, 1, 2, 3, 64});
    Case result;
    result.keys = fmt::format(
        "gpu: {}, gpus_per_node: {}, nodes: {}, pcie: {}, p2p: {}, sockets: {}, "
        "gpus_per_pcie_switch: {}, network: {{kind: {}, speed: {}Gbit/s, nics_per_node: {}}}",
        pick({"rtx-3090", "rtx-4090", "a40", "t4", "v100-sxm-16gb", "a100-sxm-40gb", "h100-nvl",
              "h100-sxm", "gh200", "b200"}),
        gpus, nodes, pick({"3.0x4", "3.0x16", "4.0x4", "4.0x16", "5.0x16"}), pick({true, false}),
        pick({1, 2, 4}), pick({1, 2, 4}), pick({"ethernet", "roce", "infiniband", "efa"}),
        pick({1, 25, 400}), pick({1, 3, 8, 32}));
    result.cluster = stated(result.keys);

    const int stride = divisor(gpus * nodes, 1, gpus * nodes / 2);
    result.group = {divisor(gpus * nodes / stride, 2, gpus * nodes), stride};
    result.op = pick({all_reduce, all_gather, reduce_scatter, broadcast, all_to_all, send_recv});
    result.bytes = Bytes{std::exp2(random_() % 35)};
    result.keys += fmt::format("; op {}, {} bytes, {} ranks {} apart", static_cast<int>(result.op),
                               result.bytes.value(), result.group.size, stride);
    return result;
  }

 private:
  template <class T>
  T pick(std::initializer_list<T> values) {
    return values.begin()[random_() % values.size()];
  }

  int divisor(int number, int low, int high) {
    std::vector<int> all;
    for (int each = low; each <= high; ++each) {
      if (number % each == 0) all.push_back(each);
    }
    return all[random_() % all.size()];
  }

  std::mt19937 random_{7};  // NOLINT(bugprone-random-generator-seed): the same cases each run.
};

void for_random_cases(const auto& check) {
  const LinkParameters links = formats::built_in_knowledge().parameters.links;
  RandomCases cases;
  for (int count = 0; count < 600; ++count) {
    const Case each = cases.next();
    CAPTURE(each.keys);
    check(each, links);
  }
}

constexpr double rounding = 1 + 1e-9;

TEST_CASE("the idle time is the latency and the amount over the tightest limit") {
  for_random_cases([](const Case& each, const LinkParameters& links) {
    const Cluster cluster = completed(each.cluster);
    const topology::Machine machine(cluster, links);
    sim::Communicator communicator(machine, each.group, links);
    const sim::CollectiveFlow flow = communicator.flow(each.op, each.bytes);
    const sim::CollectiveRoute& route = communicator.routes()[flow.route];

    const auto tightest = [&](const std::vector<topology::Load>& loads) {
      BytesPerSecond rate = route.rate_limit;
      for (const auto& [link, weight] : loads) {
        rate = std::min(rate, machine.links()[link].capacity / weight);
      }
      return rate;
    };
    const double time = communicator.idle_time(flow).value();
    CHECK(std::isfinite(time));
    CHECK(time == near((flow.latency + flow.amount / tightest(route.loads)).value()));
    CHECK(tightest(topology::fold(route.loads, machine.link_representatives())) ==
          tightest(route.loads));
    CHECK(route.sms >= 2);
  });
}

TEST_CASE("twice the bytes take longer, but not more than twice as long") {
  for_random_cases([](const Case& each, const LinkParameters& links) {
    Case twice = each;
    twice.bytes *= 2;
    CHECK(twice.seconds(links) > each.seconds(links));
    CHECK(twice.seconds(links) <= 2 * each.seconds(links) * rounding);
  });
}

TEST_CASE("a faster link never makes a collective slower") {
  for_random_cases([](const Case& each, const LinkParameters& links) {
    const auto seconds_with = [&](const auto& change) {
      Case changed = each;
      change(changed.cluster);
      return changed.seconds(links);
    };
    const double before = each.seconds(links) * rounding;
    CHECK(seconds_with([](Cluster& c) { c.pcie = {{5, 16}}; }) <= before);
    CHECK(seconds_with([](Cluster& c) { c.network.speed = 8 * *c.network.speed; }) <= before);
    CHECK(seconds_with([](Cluster& c) { c.network.latency = Seconds{0}; }) <= before);
    CHECK(seconds_with([](Cluster& c) { c.ram_speed = 1e4 * gigabyte_per_second; }) <= before);
    CHECK(seconds_with([](Cluster& c) { c.p2p = true; }) <= before);
    CHECK(seconds_with([](Cluster& c) {
            Gpu gpu = c.gpu_at(0);
            gpu.nvlink_speed *= 8;
            c.gpu = {gpu};
          }) <= before);
  });
}

TEST_CASE("NVLink never makes a collective slower") {
  for_random_cases([](const Case& each, const LinkParameters& links) {
    // A GH200's way through its host is as wide as its NVLinks.
    if (each.cluster.gpu_at(0).coherent_host_link.value() > 0) return;
    Case with = each;
    Case without = each;
    with.cluster.nvlink = {each.cluster.gpu_at(0).nvlink};
    without.cluster.nvlink = {NvlinkKind::none};
    CHECK(with.seconds(links) <= without.seconds(links) * rounding);
  });
}

TEST_CASE("the time is continuous in each constant") {
  for_random_cases([](const Case& each, const LinkParameters& links) {
    const double before = each.seconds(links);
    for (const auto& constant : link_constants) {
      LinkParameters nudged = links;
      nudged.*constant.value *= 1.001;
      CHECK(each.seconds(nudged) == near(before, 0.002));
    }
  });
}

}  // namespace
}  // namespace stepsim::tests
