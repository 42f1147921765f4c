#include <doctest/doctest.h>

#include "core/error.hpp"
#include "core/keys.hpp"
#include "formats/catalog.hpp"
#include "tests/topology/clusters.hpp"

namespace stepsim::tests {
namespace {

std::map<std::string, std::string> values_of(Cluster cluster) {
  std::map<std::string, std::string> values;
  for (const Key& key : keys_of(cluster)) {
    if (key.has_value()) values[std::string(key.name)] = key.value_text();
  }
  return values;
}

std::string refusal(const Cluster& cluster) {
  try {
    completed(cluster);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

std::vector<std::string> notes_on(const std::string& keys) {
  Cluster cluster = stated(keys);
  std::vector<std::string> notes;
  topology::complete(cluster, notes);
  topology::complete(cluster, notes);
  return notes;
}

TEST_CASE("one GPU has no peers and no network") {
  const Cluster cluster = completed("gpu: rtx-3090");
  CHECK(cluster.gpus() == 1);
  CHECK(cluster.pcie == std::vector<PcieSlot>{{4, 16}});
  CHECK(cluster.power_limit == Watts{350});
  CHECK(cluster.gpu_memory == 24 * gib);
  CHECK(cluster.gpu_memory_in_use.assumed());
  CHECK_FALSE(cluster.nvlink.has_value());
  CHECK_FALSE(cluster.p2p.has_value());
  CHECK_FALSE(cluster.ram.has_value());
  CHECK_FALSE(cluster.network.kind.has_value());
}

TEST_CASE("links default by GPU") {
  const auto links = [](const std::string& gpu, int count) {
    const Cluster cluster = completed("gpu: " + gpu + ", gpus_per_node: " + std::to_string(count));
    return std::pair{cluster.nvlink->kind, *cluster.p2p};
  };
  CHECK(links("rtx-3090", 2) == std::pair{NvlinkKind::none, false});
  CHECK(links("rtx-a6000", 2) == std::pair{NvlinkKind::none, true});
  CHECK(links("v100-sxm-32gb", 8) == std::pair{NvlinkKind::mesh, true});
  CHECK(links("v100-sxm-32gb", 16) == std::pair{NvlinkKind::nvswitch, true});
  CHECK(links("h100-sxm", 4) == std::pair{NvlinkKind::nvswitch, true});
}

TEST_CASE("the network defaults to a DGX's for modules, and to 10 Gbit/s for cards") {
  const Network dgx = completed("gpu: h100-sxm, gpus_per_node: 8, nodes: 2").network;
  CHECK(dgx.kind == NetworkKind::infiniband);
  CHECK(dgx.speed == 50 * gigabyte_per_second);
  CHECK(dgx.nics_per_node == 8);
  CHECK(dgx.gpudirect == true);

  const Network office = completed("gpu: rtx-4090, nodes: 2").network;
  CHECK(office.kind == NetworkKind::ethernet);
  CHECK(office.speed == 1.25 * gigabyte_per_second);
  CHECK(office.gpudirect == false);

  const Network slow =
      completed("gpu: h100-sxm, gpus_per_node: 8, nodes: 2, network: {speed: 1Gbit/s}").network;
  CHECK(slow.kind == NetworkKind::ethernet);
  CHECK(slow.nics_per_node == 1);
}

TEST_CASE("a list gives the count, and unlike GPUs keep their own power and memory") {
  CHECK(completed("gpu: t4, pcie: [3.0x16, 3.0x8, 3.0x8]").gpus() == 3);
  const Cluster mixed = completed("gpu: [rtx-a6000, a10]");
  CHECK(mixed.gpus() == 2);
  CHECK(mixed.p2p == false);
  CHECK_FALSE(mixed.power_limit.has_value());
  CHECK_FALSE(mixed.gpu_memory.has_value());
}

TEST_CASE("completing again changes nothing, and follows a change") {
  for (const auto& row : formats::gpu_catalog().rows()) {
    CAPTURE(row.name);
    Cluster cluster = completed("gpu: " + row.name + ", gpus_per_node: 8, nodes: 2");
    CHECK(values_of(completed(cluster)) == values_of(cluster));
    cluster.gpus_per_node = 1;
    cluster.nodes = 1;
    CHECK(values_of(completed(cluster)) == values_of(completed("gpu: " + row.name)));
  }
}

TEST_CASE("every preset is a machine that can exist, with nothing to remark") {
  for (const auto& row : formats::machine_catalog().rows()) {
    CAPTURE(row.name);
    formats::ScenarioDocument document;
    document.use_machine(row.name);
    Cluster cluster = document.cluster();
    cluster.nodes = 2;
    std::vector<std::string> notes;
    topology::complete(cluster, notes);
    CHECK(notes.empty());
  }
}

TEST_CASE("impossible hardware names the key and the fix") {
  CHECK(refusal(stated("gpu: rtx-4090, gpus_per_node: 2, nvlink: pairs")) ==
        "cluster.nvlink: the rtx-4090 has no NVLink connector\n"
        "  use nvlink: none, or a GPU that has one, such as the rtx-3090 or rtx-a6000");

  const std::map<std::string, std::string> cases{
      {"gpu: rtx-3090, gpus_per_node: 4, nvlink: switch",
       "cluster.nvlink: the rtx-3090 takes only a bridge"},
      {"gpu: rtx-3090, gpus_per_node: 3, nvlink: [[0,1],[1,2]]",
       "cluster.nvlink: GPU 1 is bridged twice"},
      {"gpu: rtx-3090, gpus_per_node: 2, nvlink: [[1,2]]", "cluster.nvlink: there is no GPU 2"},
      {"gpu: [rtx-3090, rtx-a6000], nvlink: pairs", "cluster.nvlink: no bridge joins GPU 0"},
      {"gpu: [h100-sxm, h200], nvlink: switch", "cluster.nvlink: the GPUs of an NVLink board"},
      {"gpu: v100-sxm-16gb, gpus_per_node: 9, nvlink: mesh", "cluster.nvlink: a mesh joins"},
      {"gpu: [t4, l4], gpus_per_node: 3", "cluster.gpu: the list has 2 entries"},
      {"gpu: t4, gpus_per_node: 3, pcie: [3.0x8, 3.0x8]", "cluster.pcie: the list has 2 entries"},
      {"gpu: t4, gpus_per_node: 16, nodes: 70000", "cluster.nodes: 1120000 GPUs"},
      {"gpu: t4, gpu_memory_in_use: 15GiB", "cluster.gpu_memory_in_use: 15 GiB"},
      {"gpu: t4, nodes: 2, network: {kind: ethernet, gpudirect: true}",
       "cluster.network.gpudirect: TCP"},
  };
  for (const auto& [keys, start] : cases) {
    CHECK(refusal(stated(keys)).substr(0, start.size()) == start);
  }
}

TEST_CASE("a cluster that no reader has checked is checked too") {
  CHECK(refusal(Cluster{}).starts_with("cluster.gpu: is missing"));
  const auto changed = [](const auto& change) {
    Cluster cluster = stated("gpu: t4");
    change(cluster);
    return refusal(cluster);
  };
  CHECK(changed([](Cluster& c) { c.gpus_per_node = 0; }).starts_with("cluster.gpus_per_node"));
  CHECK(changed([](Cluster& c) { c.gpus_per_node = 4096; }).starts_with("cluster.gpus_per_node"));
  CHECK(changed([](Cluster& c) { c.sockets = 0; }).starts_with("cluster.sockets"));
  CHECK(changed([](Cluster& c) { c.pcie = {{4, 3}}; }).starts_with("cluster.pcie"));
  CHECK(changed([](Cluster& c) {
          c.ram_speed = BytesPerSecond{0};
        }).starts_with("cluster.ram_speed"));
}

TEST_CASE("odd but real machines are accepted with one note") {
  CHECK(notes_on("gpu: t4, sockets: 2").size() == 1);
  CHECK(notes_on("gpu: t4, gpus_per_node: 2, gpus_per_pcie_switch: 4").size() == 1);
  CHECK(notes_on("gpu: rtx-4090, gpus_per_node: 2, p2p: true") ==
        std::vector<std::string>{"P2P over PCIe needs a patched driver on the rtx-4090."});
  CHECK(notes_on("gpu: [rtx-3090, rtx-3090, rtx-4090], nvlink: pairs").empty());
  CHECK(notes_on("gpu: v100-sxm-32gb, gpus_per_node: 16, nvlink: switch").empty());
  CHECK(notes_on("gpu: a100-sxm-80gb, gpus_per_node: 4, nvlink: mesh").empty());
}

}  // namespace
}  // namespace stepsim::tests
