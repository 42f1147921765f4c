#include "calibrate/toolkit/build.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <cerrno>
#include <fstream>
#include <thread>

#include "calibrate/nodes/launch.hpp"
#include "calibrate/toolkit/sources.hpp"
#include "calibrate/toolkit/toolkit.hpp"
#include "core/error.hpp"
#include "core/words.hpp"

namespace stepsim::calibrate {
namespace {

namespace fs = std::filesystem;

constexpr const char* program_name = "stepsim-probes";

Path cache_folder() {
  const Path cache = real_environment("XDG_CACHE_HOME");
  return fs::absolute((cache.empty() ? Path(real_environment("HOME")) / ".cache" : cache) /
                      "stepsim");
}

Path build_folder() {
  std::string all;
  for (const SourceFile& file : probe_sources()) all += file.text;
  return cache_folder() / fmt::format("probes-{:016x}", std::hash<std::string>()(all));
}

/// The ranks of a job may share a home folder.
Descriptor lock(const Path& folder, const Waiting& waiting) {
  Descriptor file(open((folder / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0644));
  while (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    waiting();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  return file;
}

/// Writes the sources and links to the libraries into `folder`, and gives nvcc's command.
std::vector<std::string> lay_out(const BuildKit& toolkit, const Path& folder, const Path& output) {
  std::vector<std::string> words{toolkit.nvcc,
                                 "-std=c++17",
                                 "-O2",
                                 "--expt-relaxed-constexpr",
                                 "-arch=all-major",
                                 "-allow-unsupported-compiler",
                                 "-Wno-deprecated-gpu-targets",
                                 "-Xcompiler=-pthread",
                                 "-I" + folder.string()};
  // Searched last: they may hold the runtime's headers of another version. /usr/include stays put.
  for (const Path& headers : {toolkit.nccl_headers, toolkit.cublas_headers}) {
    if (headers != "/usr/include") words.insert(words.end(), {"-isystem", headers});
  }
  for (const char* const part : {"probes", "lib"}) {
    fs::remove_all(folder / part);
    fs::create_directories(folder / part);
  }
  for (const SourceFile& file : probe_sources()) {
    std::ofstream(folder / "probes" / file.name) << file.text;
    if (!file.name.ends_with(".hpp")) words.push_back(folder / "probes" / file.name);
  }
  // Wheels have no names without a version, and nvcc looks for lib64 where they have lib.
  fs::create_symlink(toolkit.nccl, folder / "lib/libnccl.so");
  fs::create_symlink(toolkit.cublas, folder / "lib/libcublasLt.so");
  words.push_back("-L" + (folder / "lib").string());
  if (!toolkit.runtime.empty()) words.push_back("-L" + toolkit.runtime.parent_path().string());
  // The old kind of run path beats LD_LIBRARY_PATH, as PyTorch's own does.
  words.insert(words.end(),
               {"-lnccl", "-lcublasLt", "-Xlinker=--disable-new-dtags,--allow-shlib-undefined",
                fmt::format("-Xlinker=-rpath={}:{}", toolkit.nccl.parent_path().string(),
                            toolkit.cublas.parent_path().string()),
                "-o", output});
  return words;
}

std::string build(const Progress& progress) {
  const Path folder = build_folder();
  const Waiting fetching = [&] { progress("getting NVIDIA's compiler", 0); };
  fs::create_directories(folder);
  const Descriptor held = lock(cache_folder(), fetching);
  const BuildKit toolkit = find_or_fetch_toolkit(cache_folder(), fetching);

  const Path program = folder / program_name;
  const Path draft = folder / "draft";
  const std::vector<std::string> words = lay_out(toolkit, folder, draft);
  const std::string recipe = joined(words, " ");
  std::string earlier;
  std::getline(std::ifstream(folder / "command"), earlier);
  if (earlier == recipe && fs::exists(program)) return program;

  // conda's nvcc has its C++ compiler beside it.
  const std::string path =
      fmt::format("PATH={}:{}", toolkit.nvcc.parent_path().string(), real_environment("PATH"));
  if (const auto complaint =
          complaint_of(words, [&] { progress("building the probes", 0.7); }, {path})) {
    throw InputError("", "the probes could not be built: " + *complaint,
                     fmt::format("nvcc needs a g++ that CUDA {}.{} supports; NVCC_CCBIN names one",
                                 toolkit.version.major, toolkit.version.minor),
                     "--build-probes");
  }
  fs::rename(draft, program);
  std::ofstream(folder / "command") << recipe << '\n';
  return program;
}

}  // namespace

std::optional<std::string> find_probes(const std::optional<std::string>& program) {
  std::error_code ignored;
  const Path own = program ? Path(*program) : fs::read_symlink("/proc/self/exe", ignored);
  for (const Path& folder : {build_folder(), own.parent_path()}) {
    if (fs::exists(folder / program_name, ignored)) return folder / program_name;
  }
  return std::nullopt;
}

std::string build_probes(const Progress& progress) {
  try {
    return build(progress);
  } catch (const fs::filesystem_error& error) {
    throw InputError("", fmt::format("{}: {}", error.path1().string(), error.code().message()),
                     "set XDG_CACHE_HOME to a folder that you may write to", "--build-probes");
  }
}

}  // namespace stepsim::calibrate
