#include "calibrate/toolkit/toolkit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "calibrate/toolkit/installed.hpp"
#include "core/error.hpp"
#include "core/words.hpp"

namespace stepsim::calibrate {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr CudaVersion default_13{13, 0};
constexpr CudaVersion default_12{12, 9};  // The last for Pascal and Volta.

/// For those who have only pip: the conda project's own library stands in for its programs.
constexpr const char* conda_through_pip = R"(
import asyncio, subprocess, sys, tempfile
with tempfile.TemporaryDirectory() as tools:
    pip = [sys.executable, "-m", "pip", "install", "-q", "--only-binary=:all:", "--target", tools]
    subprocess.run([*pip, "py-rattler<0.29"], check=True)
    sys.path[0] = tools
    from rattler import VirtualPackage, install, solve
    async def main():
        found = await solve(["conda-forge"], sys.argv[2:], virtual_packages=VirtualPackage.detect())
        await install(found, sys.argv[1], show_progress=False)
    asyncio.run(main())
)";

bool lacks_cublas(const BuildKit& toolkit) {
  return toolkit.cublas.empty() || toolkit.cublas_headers.empty();
}
bool lacks_nccl(const BuildKit& toolkit) {
  return toolkit.nccl.empty() || toolkit.nccl_headers.empty();
}

/// One with PyTorch's major version before any other.
BuildKit installed_compiler(const Driver& driver, const std::optional<Pytorch>& pytorch) {
  BuildKit toolkit;
  for (const Path& nvcc : installed_compilers()) {
    const std::optional<CudaVersion> version = version_of(nvcc);
    if (!version || !driver.runs(*version)) continue;
    if (pytorch && pytorch->cuda.major == version->major) return {*version, nvcc};
    if (toolkit.nvcc.empty()) toolkit = {*version, nvcc};
  }
  return toolkit;
}

/// Empty where PyPI does not have all that `toolkit` lacks.
Words wheels_for(const BuildKit& toolkit) {
  const auto [major, minor] = toolkit.version;
  if (toolkit.nvcc.empty() && major == 12) return {};
  Words parts;
  if (toolkit.nvcc.empty()) parts = {"nvcc", "crt", "nvvm", "cudart", "cccl"};
  if (lacks_cublas(toolkit) && major > 12) parts.emplace_back("cublas");
  Words wheels;
  if (!parts.empty()) {
    wheels.push_back(fmt::format("cuda-toolkit[{}]=={}.{}.*", joined(parts, ","), major, minor));
  }
  if (lacks_cublas(toolkit) && major == 12) {
    wheels.push_back(fmt::format("nvidia-cublas-cu12==12.{}.*", minor));
  }
  // Later ones for CUDA 12 need not have code for Pascal and Volta; PyTorch 2.8 came with this one.
  if (lacks_nccl(toolkit)) {
    wheels.push_back(major == 12 ? "nvidia-nccl-cu12==2.27.*" : "nvidia-nccl-cu13");
  }
  return wheels;
}

Words conda_packages_for(const BuildKit& toolkit) {
  Words packages{fmt::format("cuda-version={}.{}", toolkit.version.major, toolkit.version.minor)};
  if (toolkit.nvcc.empty()) packages.insert(packages.end(), {"cuda-nvcc", "gxx"});
  if (lacks_cublas(toolkit)) packages.emplace_back("libcublas-dev");
  if (lacks_nccl(toolkit)) packages.emplace_back("nccl");
  return packages;
}

/// Ways to put `packages` into `folder`.
struct Installer {
  Words command;
  Words packages;
  Path folder;
};

std::vector<Installer> installers_for(const BuildKit& toolkit, const Path& cache) {
  const std::string name = fmt::format("cuda-{}.{}", toolkit.version.major, toolkit.version.minor);
  std::vector<Installer> installers;
  if (const Words wheels = wheels_for(toolkit); !wheels.empty()) {
    const Path folder = cache / (name + "-pypi");
    const Words flags{"--only-binary=:all:", "--target", folder};
    for (Words command :
         {Words{"python3", "-m", "pip", "install"}, Words{"uv", "pip", "install"}}) {
      command.insert(command.end(), flags.begin(), flags.end());
      installers.push_back({command, wheels, folder});
    }
  }
  const Path folder = cache / (name + "-conda");
  for (const char* const program : {"micromamba", "mamba", "conda"}) {
    installers.push_back(
        {{program, "create", "-y", "-q", "-p", folder, "--override-channels", "-c", "conda-forge"},
         conda_packages_for(toolkit),
         folder});
  }
  installers.push_back(
      {{"python3", "-c", conda_through_pip, folder}, conda_packages_for(toolkit), folder});
  return installers;
}

/// The folder is complete once it has the list of what it holds.
bool holds_its_packages(const Installer& installer) {
  std::string list;
  std::getline(std::ifstream(installer.folder / "stepsim-packages"), list);
  return list == joined(installer.packages, " ");
}

Path fetch(const std::vector<Installer>& installers, const Waiting& waiting) {
  const auto earlier = std::ranges::find_if(installers, holds_its_packages);
  if (earlier != installers.end()) return earlier->folder;

  Words complaints;
  for (const Installer& installer : installers) {
    Words words = installer.command;
    words.insert(words.end(), installer.packages.begin(), installer.packages.end());
    fs::remove_all(installer.folder);
    if (const auto complaint = complaint_of(words, waiting)) {
      complaints.push_back(*complaint);
      continue;
    }
    std::ofstream(installer.folder / "stepsim-packages") << joined(installer.packages, " ") << '\n';
    return installer.folder;
  }
  throw InputError(
      "", "NVIDIA's packages could not be fetched:\n  " + joined(complaints, "\n  "),
      "install the CUDA toolkit and NCCL, or give this machine a network and pip or conda",
      "--build-probes");
}

}  // namespace

bool Driver::runs(CudaVersion cuda) const {
  if (cuda.major != 12 && cuda.major != 13) return false;
  if (version == 0) return true;
  if (cuda.major == 13) return version >= 580 && oldest_gpu >= 75;
  return version >= 525 && (newest_gpu < 100 || cuda.minor >= 8);
}

CudaVersion version_to_fetch(const Driver& driver, std::optional<CudaVersion> pytorch) {
  for (const CudaVersion version : {pytorch.value_or(CudaVersion{}), default_13, default_12}) {
    if (driver.runs(version)) return version;
  }
  throw InputError("", fmt::format("NVIDIA's driver {} is too old for CUDA 12", driver.version),
                   "install driver 525 or later, or use --from with the logs of other tools",
                   "--build-probes");
}

BuildKit find_or_fetch_toolkit(const Path& cache, const Waiting& waiting) {
  const Driver driver = installed_driver();
  const std::optional<Pytorch> pytorch = installed_pytorch();
  BuildKit toolkit = installed_compiler(driver, pytorch);
  if (toolkit.nvcc.empty()) {
    toolkit.version =
        version_to_fetch(driver, pytorch ? std::optional(pytorch->cuda) : std::nullopt);
  }

  // NCCL has its own copy of the runtime, so any that the driver runs will do. cuBLAS's file is
  // named by its major version, and its headers go with the compiler's.
  std::vector<Path> roots;
  if (!toolkit.nvcc.empty()) roots = {toolkit.nvcc.parent_path().parent_path(), "/usr"};
  BuildKit compilers_own = toolkit;
  complete_from(roots, compilers_own);
  toolkit.cublas_headers = compilers_own.cublas_headers;
  if (pytorch && driver.runs(pytorch->cuda)) {
    complete_from(pytorch->roots, toolkit);
    if (pytorch->cuda.major != toolkit.version.major) {
      toolkit.cublas_headers = compilers_own.cublas_headers;
    }
  }
  complete_from(roots, toolkit);
  if (!toolkit.nvcc.empty() && !lacks_cublas(toolkit) && !lacks_nccl(toolkit)) return toolkit;

  const Path folder = fetch(installers_for(toolkit, cache), waiting);
  roots = wheel_roots(folder);
  roots.push_back(folder);
  for (const Path& root : roots) {
    if (toolkit.nvcc.empty() && fs::exists(root / "bin/nvcc")) toolkit.nvcc = root / "bin/nvcc";
  }
  complete_from(roots, toolkit);
  if (toolkit.nvcc.empty() || lacks_cublas(toolkit) || lacks_nccl(toolkit)) {
    throw InputError("", fmt::format("{} lacks nvcc, cuBLAS or NCCL", folder.string()),
                     "delete that folder, and try again", "--build-probes");
  }
  return toolkit;
}

std::optional<std::string> complaint_of(const Words& words, const Waiting& waiting,
                                        const Words& variables) {
  const auto child = Child::start(words, variables);
  if (!child) return words.front() + " is not installed";
  if (child->finish(Seconds{3600}, waiting) == 0) return std::nullopt;
  Words lines = split(child->output() + child->errors(), "\n");
  lines.erase(lines.begin(), lines.end() - std::min<std::ptrdiff_t>(std::ssize(lines), 6));
  return fmt::format("{} failed: {}", words.front(), joined(lines, "\n    "));
}

}  // namespace stepsim::calibrate
