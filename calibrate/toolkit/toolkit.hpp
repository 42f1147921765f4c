#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "calibrate/child.hpp"

namespace stepsim::calibrate {

using Path = std::filesystem::path;

struct CudaVersion {
  int major = 0;
  int minor = 0;
  bool operator==(const CudaVersion&) const = default;
};

/// What decides the version of CUDA. Zeros where nvidia-smi says nothing, as on a login node.
struct Driver {
  int version = 0;
  int oldest_gpu = 0;  ///< Compute capabilities: 86 for 8.6.
  int newest_gpu = 0;

  /// CUDA 12 needs driver 525, and 12.8 for Blackwell. CUDA 13 needs driver 580 and Turing.
  [[nodiscard]] bool runs(CudaVersion cuda) const;
};

/// That of PyTorch if the driver runs it, else the newest that it does. Throws InputError.
[[nodiscard]] CudaVersion version_to_fetch(const Driver& driver,
                                           std::optional<CudaVersion> pytorch);

/// All that a build of the probes takes.
struct BuildKit {
  CudaVersion version;
  Path nvcc;
  Path runtime;  ///< libcudart_static.a. Empty where nvcc alone knows its place.
  Path cublas;
  Path cublas_headers;
  Path nccl;
  Path nccl_headers;
};

/// Takes the compiler from an installed toolkit, and the libraries from the PyTorch of `python3`
/// before any other's, since training will use those. What is missing is fetched into `cache`: from
/// PyPI, or from conda-forge for CUDA 12, whose compiler PyPI lacks. Throws InputError.
[[nodiscard]] BuildKit find_or_fetch_toolkit(const Path& cache, const Waiting& waiting);

/// Runs `words`. Gives nothing if that succeeds, else the end of what it said.
[[nodiscard]] std::optional<std::string> complaint_of(
    const std::vector<std::string>& words, const Waiting& waiting,
    const std::vector<std::string>& variables = {});

}  // namespace stepsim::calibrate
