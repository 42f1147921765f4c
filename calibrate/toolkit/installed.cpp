#include "calibrate/toolkit/installed.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <fstream>

#include "calibrate/nodes/launch.hpp"
#include "calibrate/program.hpp"
#include "core/words.hpp"

namespace stepsim::calibrate {
namespace {

constexpr Seconds patience{60};

std::string output_of(const std::vector<std::string>& words) {
  const std::optional<Finished> finished = run_program(words, patience);
  return finished && finished->status == 0 ? finished->output : "";
}

std::optional<CudaVersion> version_at(const std::string& text, std::size_t start) {
  CudaVersion version;
  if (start >= text.size() ||
      std::sscanf(text.c_str() + start, "%d.%d", &version.major, &version.minor) != 2) {
    return std::nullopt;
  }
  return version;
}

bool is_there(const Path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

/// In the layouts of wheels, NVIDIA's installer, conda and Debian.
Path file_in(const std::vector<Path>& roots, const std::string& kind, const std::string& name) {
  for (const Path& root : roots) {
    for (const char* const layout :
         {"{}", "{}64", "targets/x86_64-linux/{}", "targets/sbsa-linux/{}", "{}/x86_64-linux-gnu",
          "{}/aarch64-linux-gnu"}) {
      Path path = root / fmt::format(fmt::runtime(layout), kind) / name;
      if (is_there(path)) return path;
    }
  }
  return {};
}

}  // namespace

Driver installed_driver() {
  Driver driver;
  const std::string rows =
      output_of({"nvidia-smi", "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"});
  for (const std::string& row : split(rows, "\n")) {
    const auto version = version_at(row, 0);
    const auto gpu = version_at(row, row.find(',') + 1);
    if (!version || !gpu) continue;
    const int capability = 10 * gpu->major + gpu->minor;
    driver.oldest_gpu = driver.version == 0 ? capability : std::min(driver.oldest_gpu, capability);
    driver.newest_gpu = std::max(driver.newest_gpu, capability);
    driver.version = version->major;
  }
  return driver;
}

std::optional<Pytorch> installed_pytorch() {
  // Python puts the working folder on its path, and a torch/ there is not the user's PyTorch.
  const Path origin = trimmed(output_of({"python3", "-c",
                                         "import sys; sys.path = [p for p in sys.path if p]\n"
                                         "from importlib.util import find_spec\n"
                                         "print(find_spec('torch').origin)"}));
  if (origin.empty()) return std::nullopt;
  const Path packages = origin.parent_path().parent_path();
  std::ifstream file(origin.parent_path() / "version.py");
  for (std::string line; std::getline(file, line);) {
    const auto cuda = version_at(line, line.find_first_of("0123456789"));
    if (!line.starts_with("cuda") || !cuda) continue;
    Pytorch pytorch{*cuda, wheel_roots(packages)};
    const Path prefix = packages.parent_path().parent_path().parent_path();
    if (is_there(prefix / "conda-meta")) pytorch.roots.push_back(prefix);
    return pytorch;
  }
  return std::nullopt;
}

std::vector<Path> installed_compilers() {
  std::vector<std::string> folders = split(real_environment("PATH"), ":");
  const std::string home = real_environment("CUDA_HOME");
  folders.push_back((home.empty() ? "/usr/local/cuda" : home) + "/bin");
  std::vector<Path> compilers;
  for (const Path folder : folders) {
    if (is_there(folder / "nvcc")) compilers.push_back(std::filesystem::canonical(folder / "nvcc"));
  }
  return compilers;
}

std::optional<CudaVersion> version_of(const Path& nvcc) {
  const std::string text = output_of({nvcc, "--version"});
  const std::string_view mark = "release ";
  if (text.find(mark) == std::string::npos) return std::nullopt;
  return version_at(text, text.find(mark) + mark.size());
}

void complete_from(const std::vector<Path>& roots, BuildKit& toolkit) {
  const auto fill = [](Path& part, const Path& found) {
    if (part.empty()) part = found;
  };
  fill(toolkit.cublas,
       file_in(roots, "lib", fmt::format("libcublasLt.so.{}", toolkit.version.major)));
  fill(toolkit.cublas_headers, file_in(roots, "include", "cublasLt.h").parent_path());
  fill(toolkit.nccl, file_in(roots, "lib", "libnccl.so.2"));
  fill(toolkit.nccl_headers, file_in(roots, "include", "nccl.h").parent_path());
  fill(toolkit.runtime,
       file_in({toolkit.nvcc.parent_path().parent_path()}, "lib", "libcudart_static.a"));
}

std::vector<Path> wheel_roots(const Path& packages) {
  return {packages / "nvidia/nccl", packages / "nvidia/cu13", packages / "nvidia/cublas"};
}

}  // namespace stepsim::calibrate
