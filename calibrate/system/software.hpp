#pragma once

#include <optional>
#include <string>
#include <utility>

#include "calibrate/system/system.hpp"
#include "calibrate/system/tree.hpp"

namespace stepsim::calibrate {

/// Major and minor.
using CudaRelease = std::pair<int, int>;

/// The PyTorch of the active Python environment, which is read and never imported.
struct Torch {
  std::string folder;
  std::string version;
  std::optional<CudaRelease> cuda;  ///< Nothing in a build for the CPU or for ROCm.
  bool waits_for_lock_file = true;  ///< Newer ones take an flock, which dies with its owner.
};

/// The one with which torch.utils.cpp_extension would build.
struct Toolkit {
  std::string home;
  std::string chosen_by;  ///< "CUDA_HOME"
  std::optional<CudaRelease> release;
  bool has_nvcc = false;
};

struct Software {
  std::optional<Torch> torch;
  std::optional<Toolkit> toolkit;
  /// What NCCL needs for RDMA. Nothing where the tree does not tell.
  std::optional<bool> verbs_devices;
  std::optional<bool> verbs_library;
  std::optional<bool> network_plugin;
};

/// It runs `nvcc --version`, and asks Python where torch is if that is not in the usual place.
[[nodiscard]] Software read_software(const SystemTree& tree, const Variables& variables);

}  // namespace stepsim::calibrate
