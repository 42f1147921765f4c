#include "planner/search/placements.hpp"

#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "tests/support/scenarios.hpp"

namespace stepsim::planner {
namespace {

using Devices = std::vector<int>;

/// The ways to take `count` GPUs, each with its defaults.
std::vector<Placement> parts(const std::string& words, int count) {
  std::vector<Placement> found = placements_of(tests::scenario_of("model=gpt2 " + words).cluster,
                                               [&](int gpus) { return gpus == count; });
  for (Placement& part : found) part.cluster = completed(part.cluster);
  return found;
}

TEST_CASE("a bridged pair comes first, and its bridge is renumbered") {
  const auto pairs = parts("cluster.gpu=3090 cluster.gpus_per_node=4 cluster.nvlink=[[1,3]]", 2);
  REQUIRE(pairs.size() == 2);
  CHECK(pairs[0].devices == Devices{1, 3});
  CHECK(*pairs[0].cluster.nvlink == Nvlink{NvlinkKind::pairs});
  CHECK(pairs[1].devices == Devices{0, 1});
  CHECK(pairs[1].cluster.nvlink->kind == NvlinkKind::none);
}

TEST_CASE("two GPUs of a server keep its host, and have one socket's memory") {
  const auto two = parts("cluster.gpu=4090 cluster.gpus_per_node=8 cluster.ram=512GiB", 2);
  REQUIRE(two.size() == 2);
  // The server has two sockets of 32 cores and 205 GB/s; a desktop would have 16 cores.
  CHECK(two[0].devices == Devices{0, 1});
  CHECK(*two[0].cluster.sockets == 1);
  CHECK(*two[0].cluster.cpu_cores == 64);
  CHECK(two[0].cluster.ram_speed->value() == doctest::Approx(205e9));
  CHECK(*two[0].cluster.ram == 512 * gib);
  CHECK(two[1].devices == Devices{0, 4});
  CHECK(two[1].cluster.ram_speed->value() == doctest::Approx(410e9));
}

TEST_CASE("the widest slots are taken") {
  const auto two = parts("cluster.gpu=3090 cluster.pcie=[4.0x4,4.0x16,4.0x4,4.0x8]", 2);
  REQUIRE(two.size() == 1);
  CHECK(two[0].devices == Devices{1, 3});
  CHECK(*two[0].cluster.pcie == std::vector<PcieSlot>{{4, 16}, {4, 8}});
}

TEST_CASE("a mixed node offers its fastest cards, and each kind alone") {
  const auto two = parts("cluster.gpu=[3090,4090,3090]", 2);
  REQUIRE(two.size() == 2);
  CHECK(two[0].devices == Devices{0, 1});
  CHECK(two[1].devices == Devices{0, 2});
  CHECK(two[1].cluster.gpu->size() == 1);
}

TEST_CASE("GPUs share a PCIe switch, or have one each") {
  const auto two =
      parts("cluster.gpu=l40s cluster.gpus_per_node=4 cluster.gpus_per_pcie_switch=2", 2);
  REQUIRE(two.size() == 2);
  CHECK(two[0].devices == Devices{0, 1});
  CHECK(*two[0].cluster.gpus_per_pcie_switch == 2);
  CHECK(two[1].devices == Devices{0, 2});
  CHECK(*two[1].cluster.gpus_per_pcie_switch == 1);
}

TEST_CASE("nodes of six give four each where only eight are usable") {
  const auto eight = parts("cluster.gpu=4090 cluster.gpus_per_node=6 cluster.nodes=4", 8);
  REQUIRE(!eight.empty());
  for (const Placement& part : eight) {
    CHECK(*part.cluster.nodes == 2);
    CHECK(part.devices.size() == 4);
  }
}

}  // namespace
}  // namespace stepsim::planner
