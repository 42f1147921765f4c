#include <doctest/doctest.h>

#include "sim/collectives/communicator.hpp"
#include "tests/topology/clusters.hpp"

namespace stepsim::tests {
namespace {

struct Gather {
  NamedLoads loads;
  sim::CollectiveRoute route;
  sim::CollectiveFlow flow;
};

Gather gather(const std::string& keys, sim::Group group) {
  const Cluster cluster = completed(keys);
  const topology::Machine machine(cluster, ideal_links());
  sim::Communicator communicator(machine, group, ideal_links());
  const sim::CollectiveFlow flow = communicator.flow(CollectiveOp::all_gather, Bytes{64e9});
  const sim::CollectiveRoute& route = communicator.routes()[flow.route];
  return {by_name(machine, route.loads), route, flow};
}

const std::string dgx = "gpu: a100-sxm-80gb, gpus_per_node: 8, nodes: 4";
const std::string one_nic = dgx + ", network: {speed: 200Gbit/s}";

TEST_CASE("groups within a node stay on NVLink") {
  for (const int size : {2, 4, 8}) {
    const Gather result = gather(dgx, {size, 1});
    CHECK(result.route.cause == Cause::nvlink);
    CHECK(result.route.sms == 24);
    CHECK(result.loads.size() == 16);
    CHECK(result.route.idle_rate / gigabyte_per_second == near(300));
    CHECK(result.flow.amount.value() == near(64e9 * (size - 1) / size));
  }
}

TEST_CASE("the eight groups across nodes have a NIC each, or share one") {
  const Gather own = gather(dgx, {4, 8});
  CHECK(own.loads.at("NIC 7, sending") == 1);
  CHECK(own.route.sms == 2);

  const Gather shared = gather(one_nic, {4, 8});
  CHECK(shared.loads.at("NIC 0, sending") == 8);
  CHECK(shared.route.cause == Cause::network);
  CHECK(shared.route.idle_rate / gigabyte_per_second == near(25.0 / 8));
  // Simple: 8.4 us and three network hops of 14 + 2 us.
  CHECK(shared.flow.latency.value() == near((8.4 + 3 * 16) * 1e-6));
}

TEST_CASE("a stride below the node's size gives each group several GPUs in it") {
  // Four groups, each with GPUs g and g + 4 of every node and so with two NICs.
  CHECK(gather(dgx, {8, 4}).loads.at("NIC 5, receiving") == 0.5);
  CHECK(gather(one_nic, {8, 4}).loads.at("NIC 0, receiving") == 4);
}

TEST_CASE("shard groups that span two nodes, and the groups across them") {
  CHECK(gather(dgx, {16, 1}).loads.at("NIC 3, sending") == 0.125);
  CHECK(gather(dgx, {2, 16}).loads.at("NIC 3, sending") == 1);
}

TEST_CASE("groups across bridged pairs all cross PCIe") {
  const std::string pairs = "gpu: rtx-3090, gpus_per_node: 4, nvlink: pairs";
  CHECK(gather(pairs, {2, 1}).route.cause == Cause::nvlink);
  const Gather across = gather(pairs, {2, 2});
  CHECK(across.route.cause == Cause::pcie);
  // Four hops, each written and read.
  CHECK(across.loads.at("the memory of socket 0") == 8);
  CHECK(across.loads.at("the way through host memory") == 4);
}

TEST_CASE("without GPUDirect the ring leaves by its last GPU, through the memory by the NIC") {
  CHECK(
      gather("gpu: rtx-3090, gpus_per_node: 2, sockets: 2, nodes: 2, network: {kind: roce}", {4, 1})
          .loads == NamedLoads{{"NIC 0, receiving", 1},
                               {"PCIe 4.0x16 from socket 0 to GPU 0", 1},
                               {"PCIe 4.0x16 from GPU 0 to socket 0", 1},
                               {"the link from socket 0 to socket 1", 1},
                               {"the memory of socket 1", 2},
                               {"PCIe 4.0x16 from socket 1 to GPU 1", 1},
                               {"PCIe 4.0x16 from GPU 1 to socket 1", 1},
                               {"the link from socket 1 to socket 0", 1},
                               {"the memory of socket 0", 4},
                               {"NIC 0, sending", 1},
                               {"the way through host memory", 2}});
}

TEST_CASE("a route does not grow with the cluster") {
  const std::string node = "gpu: h100-sxm, gpus_per_node: 8, nodes: ";
  CHECK(gather(node + "100000", {800'000, 1}).loads == gather(node + "2", {16, 1}).loads);
}

}  // namespace
}  // namespace stepsim::tests
