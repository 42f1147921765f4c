#pragma once

#include <doctest/doctest.h>

#include <map>
#include <span>
#include <string>
#include <vector>

#include "formats/scenario_document.hpp"
#include "formats/yaml.hpp"
#include "topology/machine.hpp"

namespace stepsim::tests {

/// PCIe 4.0 x16 in GB/s.
inline constexpr double pcie4 = 16 * 1.969;

/// From the inside of a YAML map: "gpu: t4, gpus_per_node: 2".
inline Cluster stated(const std::string& keys) {
  const auto place = formats::Place::named("test");
  return formats::ScenarioDocument(formats::parse_yaml("cluster: {" + keys + "}", place)).cluster();
}

inline Cluster completed(Cluster cluster) {
  std::vector<std::string> notes;
  topology::complete(cluster, notes);
  return cluster;
}

inline Cluster completed(const std::string& keys) { return completed(stated(keys)); }

/// Links that deliver their nominal speed, hosts that never limit, and NCCL's tables as they are.
/// A test then changes the one constant that it is about.
inline LinkParameters ideal_links() {
  return {.pcie_share = 1,
          .pcie_duplex_share = 1,
          .staging_share = 1,
          .relay_rate = 1e6,
          .relay_rate_pcie5 = 1e6,
          .detour_share = 0,
          .socket_link_share = 1,
          .ram_share = 1,
          .copy_latency = 1e-6,
          .nvlink_share = 1,
          .nvls_share = 1,
          .ring_kernel_rate = 1e6,
          .start_scale = 1,
          .nvlink_hop_scale = 1,
          .pcie_hop_scale = 1,
          .fast_clock_latency = 1,
          .ring_fill = 0,
          .tree_fill = 0,
          .rdma_share = 1,
          .efa_hop_time = 0,
          .tcp_share = 1,
          .tcp_rate = 1e6,
          .tcp_hop_time = 0,
          .network_window = 1e6};
}

using NamedLoads = std::map<std::string, double>;

inline NamedLoads by_name(const topology::Machine& machine, std::span<const topology::Load> loads) {
  NamedLoads named;
  for (const auto& [link, weight] : loads) {
    REQUIRE(named.emplace(machine.link_name(link), weight).second);
  }
  return named;
}

/// doctest's default tolerance is absolute below 1.
inline doctest::Approx near(double value, double share = 1e-6) {
  return doctest::Approx(value).scale(0).epsilon(share);
}

}  // namespace stepsim::tests
