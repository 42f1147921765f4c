#pragma once

#include <string>

#include "core/units.hpp"

namespace stepsim {

/// In order of age.
enum class Architecture { pascal, volta, turing, ampere, ada, hopper, blackwell };
enum class Market { geforce, workstation, datacenter };
enum class MemoryKind { gddr, gddr_ecc, hbm };
enum class NvlinkKind { none, pairs, mesh, nvswitch };

/// A row of data/gpus.json, or a GPU that the user describes.
struct Gpu {
  std::string name;
  Architecture architecture = Architecture::ampere;
  Market market = Market::datacenter;
  int sms = 0;
  Watts power;

  Bytes memory;  ///< As nvidia-smi gives it.
  MemoryKind memory_kind = MemoryKind::gddr;
  BytesPerSecond memory_speed;
  Bytes l2_cache;

  /// Dense peaks at boost clock, with fp32 accumulation. Zero where there are no such units.
  FlopsPerSecond fp32;
  FlopsPerSecond tf32;
  FlopsPerSecond fp16;
  FlopsPerSecond fp8;

  /// What published microbenchmarks reached. Zero where we know of none.
  FlopsPerSecond measured_fp16;  ///< Large ordinary matrix products, sustained.
  BytesPerSecond measured_memory_speed;

  int pcie_generation = 4;
  BytesPerSecond coherent_host_link;     ///< Each way. Replaces PCIe where not zero (GH200).
  NvlinkKind nvlink = NvlinkKind::none;  ///< The most that it can be joined by.
  BytesPerSecond nvlink_speed;           ///< All links together, each way.

  bool operator==(const Gpu&) const = default;
};

}  // namespace stepsim
