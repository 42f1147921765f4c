#include <doctest/doctest.h>

#include <sstream>

#include "formats/catalog.hpp"
#include "tests/topology/clusters.hpp"
#include "topology/drawing.hpp"

namespace stepsim::tests {
namespace {

using topology::Machine;

double gigabytes_per_second(const Machine& machine, const topology::Path& path) {
  return topology::bottleneck(path.loads, machine.links()).rate / gigabyte_per_second;
}

const std::string server = "gpu: l40s, gpus_per_node: 8, sockets: 2, gpus_per_pcie_switch: 2";

TEST_CASE("a copy to the host crosses the slot, the uplink and its own socket's memory") {
  const Cluster cluster = completed(server);
  const Machine machine(cluster, ideal_links());
  CHECK(by_name(machine, machine.to_host(5).loads) ==
        NamedLoads{{"PCIe 4.0x16 from GPU 5 to PCIe switch 2", 1},
                   {"PCIe 4.0x16 from PCIe switch 2 to socket 1", 1},
                   {"the memory of socket 1", 1}});
  CHECK(by_name(machine, machine.from_host(0).loads) ==
        NamedLoads{{"PCIe 4.0x16 from PCIe switch 0 to GPU 0", 1},
                   {"PCIe 4.0x16 from socket 0 to PCIe switch 0", 1},
                   {"the memory of socket 0", 1}});
  CHECK(by_name(machine, machine.host_memory(7).loads) ==
        NamedLoads{{"the memory of socket 1", 1}});
  CHECK(by_name(machine, machine.disk(7).loads) ==
        NamedLoads{{"the NVMe drives", 1}, {"the memory of socket 1", 1}});
}

TEST_CASE("with P2P a copy turns round where the two branches meet") {
  const Cluster cluster = completed(server);
  const Machine machine(cluster, ideal_links());
  CHECK(by_name(machine, machine.peer_copy(0, 1).loads) ==
        NamedLoads{{"PCIe 4.0x16 from GPU 0 to PCIe switch 0", 1},
                   {"PCIe 4.0x16 from PCIe switch 0 to GPU 1", 1}});
  CHECK(by_name(machine, machine.peer_copy(0, 7).loads) ==
        NamedLoads{{"PCIe 4.0x16 from GPU 0 to PCIe switch 0", 1},
                   {"PCIe 4.0x16 from PCIe switch 0 to socket 0", 1},
                   {"the link from socket 0 to socket 1", 1},
                   {"PCIe 4.0x16 from socket 1 to PCIe switch 3", 1},
                   {"PCIe 4.0x16 from PCIe switch 3 to GPU 7", 1}});
}

TEST_CASE("without P2P a copy is written to host memory and read back, unless it has a bridge") {
  const Cluster cluster = completed("gpu: rtx-3090, gpus_per_node: 3, nvlink: [[0,2]]");
  const Machine machine(cluster, ideal_links());
  CHECK(by_name(machine, machine.peer_copy(0, 1).loads) ==
        NamedLoads{{"PCIe 4.0x16 from GPU 0 to socket 0", 1},
                   {"the memory of socket 0", 2},
                   {"PCIe 4.0x16 from socket 0 to GPU 1", 1}});
  CHECK(by_name(machine, machine.peer_copy(2, 0).loads) ==
        NamedLoads{{"NVLink from GPU 2 to GPU 0", 1}});
  CHECK(gigabytes_per_second(machine, machine.peer_copy(2, 0)) == near(56));
}

TEST_CASE("a slot runs at its own width, and at the older of its and its card's generation") {
  const Cluster cluster = completed("gpu: [rtx-3090, rtx-3090, t4], pcie: [4.0x16, 3.0x4, 5.0x8]");
  const Machine machine(cluster, ideal_links());
  // 16 and 8 GT/s a lane, of which 128 bits in 130 are data.
  const double lane3 = 8.0 * 128 / 130 / 8;
  CHECK(gigabytes_per_second(machine, machine.to_host(0)) == near(16 * 2 * lane3, 1e-3));
  CHECK(gigabytes_per_second(machine, machine.to_host(1)) == near(4 * lane3, 1e-3));
  CHECK(gigabytes_per_second(machine, machine.to_host(2)) == near(8 * lane3, 1e-3));
}

TEST_CASE("copies both ways at once get the duplex share") {
  LinkParameters links = ideal_links();
  links.pcie_share = 0.8;
  links.pcie_duplex_share = 0.6;
  const Cluster cluster = completed("gpu: l40s");
  const Machine machine(cluster, links);
  CHECK(gigabytes_per_second(machine, machine.to_host(0)) == near(0.8 * pcie4));

  topology::Traffic both(machine.links().size());
  for (const auto& path : {machine.to_host(0), machine.from_host(0)}) {
    for (const auto& [link, weight] : path.loads) both.add(link, weight);
  }
  CHECK(gigabytes_per_second(machine, {both.loads()}) == near(0.6 * pcie4));
}

TEST_CASE("each GH200 has its own socket and coherent link") {
  const Cluster cluster = completed("gpu: gh200, gpus_per_node: 4");
  const Machine machine(cluster, ideal_links());
  CHECK(by_name(machine, machine.to_host(3).loads) ==
        NamedLoads{{"NVLink-C2C from GPU 3 to socket 3", 1}, {"the memory of socket 3", 1}});
  CHECK(gigabytes_per_second(machine, machine.to_host(3)) == near(450));
}

TEST_CASE("every GPU of a DGX-1 has six links to four others") {
  const Cluster cluster = completed("gpu: v100-sxm-16gb, gpus_per_node: 8");
  const Machine machine(cluster, ideal_links());
  for (int gpu = 0; gpu < 8; ++gpu) {
    double sum = 0;
    int peers = 0;
    for (int other = 0; other < 8; ++other) {
      const double speed = machine.nvlink_between(gpu, other) / gigabyte_per_second;
      sum += speed;
      peers += speed > 0 ? 1 : 0;
    }
    CHECK(sum == near(6 * 25));
    CHECK(peers == 4);
  }
}

TEST_CASE("GPUs differ by kind, slot, bridge and company") {
  const auto representatives = [](const std::string& keys) {
    const Cluster cluster = completed(keys);
    return Machine(cluster, ideal_links()).representatives();
  };
  CHECK(representatives(server) == std::vector(8, 0));
  CHECK(representatives("gpu: [a10, l4, a10]") == std::vector{0, 1, 0});
  CHECK(representatives("gpu: a10, pcie: [4.0x16, 4.0x8, 4.0x8]") == std::vector{0, 1, 1});
  CHECK(representatives("gpu: a40, gpus_per_node: 3, nvlink: [[1,2]]") == std::vector{0, 1, 1});
  CHECK(representatives("gpu: a10, gpus_per_node: 3, sockets: 2") == std::vector{0, 0, 2});
  CHECK(representatives("gpu: a10, gpus_per_node: 3, gpus_per_pcie_switch: 2") ==
        std::vector{0, 0, 2});
}

TEST_CASE("folding keeps the heaviest load of like links") {
  const Cluster cluster = completed(server);
  const Machine machine(cluster, ideal_links());
  topology::Traffic all(machine.links().size());
  for (int gpu = 0; gpu < 8; ++gpu) {
    for (const auto& [link, weight] : machine.to_host(gpu).loads) all.add(link, weight);
  }
  CHECK(by_name(machine, topology::fold(all.loads(), machine.link_representatives())) ==
        NamedLoads{{"PCIe 4.0x16 from GPU 0 to PCIe switch 0", 1},
                   {"PCIe 4.0x16 from PCIe switch 0 to socket 0", 2},
                   {"the memory of socket 0", 4}});
}

TEST_CASE("the drawing shows the tree and the bridges") {
  const Cluster cluster = completed(
      "gpu: rtx-3090, gpus_per_node: 3, nvlink: pairs, gpus_per_pcie_switch: 2, nodes: 2,"
      "pcie: [4.0x16, 4.0x16, 3.0x4]");
  CHECK(topology::draw(Machine(cluster, ideal_links())) == R"(socket 0
|- memory                                             205 GB/s
|- NVMe drives                                          6 GB/s
|- PCIe switch 0                                     31.5 GB/s  PCIe 4.0x16
|  |- GPU 0: rtx-3090, 24 GiB                        31.5 GB/s  PCIe 4.0x16
|  `- GPU 1: rtx-3090, 24 GiB                        31.5 GB/s  PCIe 4.0x16
|- GPU 2: rtx-3090, 24 GiB                           3.94 GB/s  PCIe 3.0x4
`- NIC 0                                             1.25 GB/s  10 Gbit/s Ethernet (TCP)

NVLink bridges
   GPU 0 <=> GPU 1                                     56 GB/s
P2P over PCIe: off, so what NVLink doesn't carry goes through host memory
Network: 2 such nodes, 25 us apart, through host memory
Links are given at their nominal speed, each way.
)");
}

TEST_CASE("every GPU is drawn within 100 columns, and all its links have names") {
  for (const auto& row : formats::gpu_catalog().rows()) {
    CAPTURE(row.name);
    const Cluster cluster = completed("gpu: " + row.name + ", gpus_per_node: 6, nodes: 2");
    const Machine machine(cluster, ideal_links());
    std::istringstream drawing(topology::draw(machine));
    for (std::string line; std::getline(drawing, line);) CHECK(line.size() <= 100);

    topology::Traffic all(machine.links().size());
    for (int link = 0; link < std::ssize(machine.links()); ++link) all.add(link, 1);
    CHECK(by_name(machine, all.loads()).size() == machine.links().size());
  }
}

}  // namespace
}  // namespace stepsim::tests
