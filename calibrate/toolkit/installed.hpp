// What the machine already has of CUDA.
#pragma once

#include "calibrate/toolkit/toolkit.hpp"

namespace stepsim::calibrate {

[[nodiscard]] Driver installed_driver();

struct Pytorch {
  CudaVersion cuda;
  std::vector<Path> roots;  ///< Where its NVIDIA libraries may be, under lib/ and include/.
};

/// That of `python3`, if it is built for CUDA. It is not imported.
[[nodiscard]] std::optional<Pytorch> installed_pytorch();

/// The nvcc on the PATH, and that of CUDA_HOME or else /usr/local/cuda.
[[nodiscard]] std::vector<Path> installed_compilers();

[[nodiscard]] std::optional<CudaVersion> version_of(const Path& nvcc);

/// Gives `toolkit` what it still lacks from the first of `roots` that has it.
void complete_from(const std::vector<Path>& roots, BuildKit& toolkit);

/// The folders of NVIDIA's wheels in a folder of Python packages.
[[nodiscard]] std::vector<Path> wheel_roots(const Path& packages);

}  // namespace stepsim::calibrate
