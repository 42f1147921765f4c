#pragma once

#include <array>

#include "core/constant.hpp"

namespace stepsim {

/// What links and NCCL deliver. Meanings, units and sources: data/constants/links.json.
struct LinkParameters {
  double pcie_share = 0;
  double pcie_duplex_share = 0;
  double staging_share = 0;
  double relay_rate = 0;        ///< GB/s
  double relay_rate_pcie5 = 0;  ///< GB/s
  double detour_share = 0;
  double socket_link_share = 0;
  double ram_share = 0;
  double copy_latency = 0;  ///< Seconds
  double nvlink_share = 0;
  double nvls_share = 0;
  double ring_kernel_rate = 0;  ///< GB/s
  double start_scale = 0;
  double nvlink_hop_scale = 0;
  double pcie_hop_scale = 0;
  double fast_clock_latency = 0;
  double ring_fill = 0;
  double tree_fill = 0;
  double rdma_share = 0;
  double efa_hop_time = 0;  ///< Seconds
  double tcp_share = 0;
  double tcp_rate = 0;        ///< GB/s
  double tcp_hop_time = 0;    ///< Seconds
  double network_window = 0;  ///< MiB
};

inline constexpr auto link_constants = std::to_array<Constant<LinkParameters>>({
    {"pcie_share", &LinkParameters::pcie_share},
    {"pcie_duplex_share", &LinkParameters::pcie_duplex_share},
    {"staging_share", &LinkParameters::staging_share},
    {"relay_rate", &LinkParameters::relay_rate},
    {"relay_rate_pcie5", &LinkParameters::relay_rate_pcie5},
    {"detour_share", &LinkParameters::detour_share},
    {"socket_link_share", &LinkParameters::socket_link_share},
    {"ram_share", &LinkParameters::ram_share},
    {"copy_latency", &LinkParameters::copy_latency},
    {"nvlink_share", &LinkParameters::nvlink_share},
    {"nvls_share", &LinkParameters::nvls_share},
    {"ring_kernel_rate", &LinkParameters::ring_kernel_rate},
    {"start_scale", &LinkParameters::start_scale},
    {"nvlink_hop_scale", &LinkParameters::nvlink_hop_scale},
    {"pcie_hop_scale", &LinkParameters::pcie_hop_scale},
    {"fast_clock_latency", &LinkParameters::fast_clock_latency},
    {"ring_fill", &LinkParameters::ring_fill},
    {"tree_fill", &LinkParameters::tree_fill},
    {"rdma_share", &LinkParameters::rdma_share},
    {"efa_hop_time", &LinkParameters::efa_hop_time},
    {"tcp_share", &LinkParameters::tcp_share},
    {"tcp_rate", &LinkParameters::tcp_rate},
    {"tcp_hop_time", &LinkParameters::tcp_hop_time},
    {"network_window", &LinkParameters::network_window},
});

}  // namespace stepsim
