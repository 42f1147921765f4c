#include <doctest/doctest.h>

#include "core/error.hpp"
#include "sim/collectives/communicator.hpp"
#include "tests/topology/clusters.hpp"

namespace stepsim::tests {
namespace {

using enum CollectiveOp;

CollectiveResult run(const std::string& keys, CollectiveOp op, double bytes,
                     const LinkParameters& links = ideal_links()) {
  CollectiveScenario scenario{.cluster = stated(keys)};
  scenario.op = op;
  scenario.bytes = Bytes{bytes};
  return sim::simulate_collective(scenario, links);
}

/// In GB/s, of a buffer so large that latency is lost in it.
double bus(const std::string& keys, CollectiveOp op, const LinkParameters& links = ideal_links()) {
  return run(keys, op, 1e18, links).bus_bandwidth / gigabyte_per_second;
}

const std::string four_a100 = "gpu: a100-sxm-80gb, gpus_per_node: 4";

TEST_CASE("a ring all-reduce is 2 (n - 1) rounds of a hop and 1/n of the buffer") {
  // Simple: 8.4 us, then 6 rounds of 3.4 us and 3 GB at 300 GB/s.
  const CollectiveResult large = run(four_a100, all_reduce, 12e9);
  CHECK(large.time.value() == near(8.4e-6 + 6 * (3.4e-6 + 0.01)));
  CHECK(large.algorithm == "ring");
  CHECK(large.limited_by.starts_with("NVLink"));

  // LL128: 14 us, then 6 rounds of 1.9 us and 1 MB at 92% of the rate.
  CHECK(run(four_a100, all_reduce, 4e6).time.value() ==
        near(14e-6 + 6 * (1.9e-6 + 1e6 / (0.92 * 300e9))));

  // LL: 6.6 us, then 6 rounds of 0.6 us and 1 kB at its ceiling.
  const CollectiveResult small = run(four_a100, all_reduce, 4e3);
  CHECK(small.time.value() == near(6.6e-6 + 6 * (0.6e-6 + 1e3 / 87.7e9)));
  CHECK(small.limited_by == "latency");
}

TEST_CASE("a gather and a scatter are half of that") {
  for (const CollectiveOp op : {all_gather, reduce_scatter}) {
    CHECK(run(four_a100, op, 12e9).time.value() == near(8.4e-6 + 3 * (3.4e-6 + 0.01)));
  }
}

TEST_CASE("every op's bus bandwidth on a switch is the port's") {
  for (const CollectiveOp op :
       {all_reduce, all_gather, reduce_scatter, broadcast, all_to_all, send_recv}) {
    CHECK(bus(four_a100, op) == near(300));
  }
}

TEST_CASE("two GPUs spend half of a gather on their own part") {
  LinkParameters links = ideal_links();
  links.ring_kernel_rate = 25;  // 12 rings: 300 GB/s, sent or kept.
  const std::string two = "gpu: a100-sxm-80gb, gpus_per_node: 2";
  CHECK(bus(two, all_gather, links) == near(150));
  CHECK(bus(two, all_reduce, links) == near(200));
}

TEST_CASE("rings fill a mesh") {
  // nccl-tests reach 41, 78 and 127 GB/s on 2, 4 and 8 V100s: 2, 4 and 6 links of 25.
  CHECK(bus("gpu: v100-sxm-16gb, gpus_per_node: 2", all_reduce) == near(50));
  CHECK(bus("gpu: v100-sxm-16gb, gpus_per_node: 4", all_reduce) == near(100));
  CHECK(bus("gpu: v100-sxm-16gb, gpus_per_node: 8", all_reduce) == near(150));
  CHECK(bus(four_a100 + ", nvlink: mesh", all_reduce) == near(300));
  // The fifth GPU of a DGX-1 has one neighbour among the others, so one hop is relayed.
  CHECK(bus("gpu: v100-sxm-16gb, gpus_per_node: 5", all_reduce) >= 25);
}

TEST_CASE("bridges halve the PCIe hops, unless a GPU is left without") {
  const std::string cards = "gpu: rtx-a6000, sockets: 1, ";
  CHECK(bus(cards + "gpus_per_node: 2, nvlink: pairs", all_reduce) == near(56));
  CHECK(bus(cards + "gpus_per_node: 4, nvlink: none", all_reduce) == near(pcie4));
  const std::string narrow = cards + "pcie: 4.0x8, ";
  CHECK(bus(narrow + "gpus_per_node: 4, nvlink: pairs", all_reduce) == near(pcie4));
  CHECK(bus(narrow + "gpus_per_node: 4, nvlink: [[0,2],[3,1]]", all_reduce) == near(pcie4));
  CHECK(bus(narrow + "gpus_per_node: 5, nvlink: pairs", all_reduce) == near(pcie4 / 2));
}

TEST_CASE("one narrow slot slows the whole ring") {
  const CollectiveResult result = run("gpu: a10, pcie: [4.0x16, 4.0x4, 4.0x16]", all_reduce, 1e18);
  CHECK(result.bus_bandwidth / gigabyte_per_second == near(pcie4 / 4));
  CHECK(result.limited_by == "PCIe 4.0x4 from socket 0 to GPU 1");
}

TEST_CASE("without P2P the GPUs of a switch share its uplink") {
  const std::string four = "gpu: a10, gpus_per_node: 4, gpus_per_pcie_switch: 4, ram_speed: 1TB/s";
  CHECK(bus(four + ", p2p: true", all_reduce) == near(pcie4));
  CHECK(bus(four + ", p2p: false", all_reduce) == near(pcie4 / 4));
  // A broadcast has three hops.
  CHECK(bus(four + ", p2p: false", broadcast) == near(pcie4 / 3));
}

TEST_CASE("staging is bound by the GPU, and then by the host") {
  LinkParameters links = ideal_links();
  links.staging_share = 0.25;
  links.relay_rate = 20;
  links.detour_share = 0.5;
  CHECK(bus("gpu: rtx-4090, gpus_per_node: 2", all_reduce, links) == near(pcie4 / 4));
  CHECK(bus("gpu: rtx-4090, gpus_per_node: 8, sockets: 1", all_reduce, links) == near(20.0 / 8));
  CHECK(bus("gpu: rtx-4090, gpus_per_node: 8, sockets: 2", all_reduce, links) == near(20.0 / 8));
  CHECK(bus("gpu: l40s, gpus_per_node: 8, sockets: 2", all_reduce, links) == near(20.0 / 4));
  CHECK(bus("gpu: l40s, gpus_per_node: 2", all_reduce, links) == near(pcie4));
}

TEST_CASE("the NVSwitch sums for Hopper") {
  // Each GPU sends 9/8 of the buffer, where a ring sends 14/8.
  const CollectiveResult result = run("gpu: h100-sxm, gpus_per_node: 8", all_reduce, 1e18);
  CHECK(result.algorithm == "nvls");
  CHECK(result.algorithm_bandwidth / gigabyte_per_second == near(450 * 8 / 9.0));
}

const std::string ten_gigabit = "gpu: a10, network: {speed: 10Gbit/s, latency: 20us}, ";

TEST_CASE("two nodes send the buffer once by the tree, and many nodes use the ring") {
  const CollectiveResult two = run(ten_gigabit + "gpus_per_node: 4, nodes: 2", all_reduce, 1e18);
  CHECK(two.algorithm == "tree");
  CHECK(two.algorithm_bandwidth / gigabyte_per_second == near(0.92 * 1.25));
  CHECK(bus(ten_gigabit + "gpus_per_node: 4, nodes: 8", all_reduce) == near(1.25));
}

TEST_CASE("a small all-reduce climbs and descends the tree") {
  // LL: 6.8 us, then 2 x 3 PCIe hops of 1 us and 2 x 10 levels of 5 + 20 us.
  CHECK(run(ten_gigabit + "gpus_per_node: 4, nodes: 1024", all_reduce, 0).time.value() ==
        near((6.8 + 6 + 20 * 25) * 1e-6));
}

TEST_CASE("rings use every NIC, and a send only its own") {
  const std::string dgx = "gpu: a100-sxm-80gb, gpus_per_node: 8, nodes: 16";
  CHECK(bus(dgx, all_gather) == near(8 * 25));
  CHECK(bus(dgx + ", network: {nics_per_node: 2}", all_gather) == near(2 * 25));
  CHECK(bus(dgx, send_recv) == near(25));
  // 120 of a rank's 127 peers are behind its NIC.
  CHECK(bus(dgx, all_to_all) == near(25 * 127 / 120.0));
}

TEST_CASE("TCP is bound by its process, and by its window at long range") {
  LinkParameters links = ideal_links();
  links.tcp_rate = 3;
  links.network_window = 8;
  const std::string pair = "gpu: a10, nodes: 2, network: {kind: ethernet, speed: 100Gbit/s";
  CHECK(bus(pair + "}", all_gather, links) == near(3));
  CHECK(bus(pair + ", latency: 50ms}", all_gather, links) == near(8 * mib.value() / 0.1 / 1e9));
}

TEST_CASE("one GPU has nobody to talk to") {
  CHECK_THROWS_AS(run("gpu: t4", all_reduce, 1), InputError);
}

}  // namespace
}  // namespace stepsim::tests
