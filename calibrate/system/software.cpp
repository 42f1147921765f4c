#include "calibrate/system/software.hpp"

#include <algorithm>

#include "calibrate/program.hpp"
#include "core/words.hpp"

namespace stepsim::calibrate {
namespace {

using Path = SystemTree::Path;

/// Programs of a saved tree are never run.
std::string output_of(const SystemTree& tree, const std::string& name,
                      const std::vector<std::string>& words) {
  return tree.recorded(name, [&] {
    const auto finished = tree.live() ? run_program(words, Seconds{0.7}) : std::nullopt;
    return finished ? finished->output : "";
  });
}

/// The first "12.4" in what follows `start`.
std::optional<CudaRelease> release_in(const std::string& text, const std::string& start = "") {
  const std::size_t digit = text.find_first_of("0123456789", text.find(start));
  const std::size_t point = text.find('.', digit);
  if (point == std::string::npos) return std::nullopt;
  return CudaRelease{leading_count(text.substr(digit, point - digit)),
                     leading_count(text.substr(point + 1, 2))};
}

/// The folder above the bin/ that the PATH finds `program` in.
std::optional<Path> prefix_of(const SystemTree& tree, const Variables& variables,
                              const char* program) {
  for (const std::string& folder : split(variables["PATH"], ":")) {
    const Path file = (Path(folder) / program).lexically_normal();
    if (tree.exists(file)) return file.parent_path().parent_path();
  }
  return std::nullopt;
}

std::optional<Path> torch_folder(const SystemTree& tree, const Variables& variables) {
  Path prefix = variables[variables["VIRTUAL_ENV"].empty() ? "CONDA_PREFIX" : "VIRTUAL_ENV"];
  if (prefix.empty()) prefix = prefix_of(tree, variables, "python3").value_or("/usr");
  for (const std::string& python : tree.entries(prefix / "lib")) {
    const Path folder = prefix / "lib" / python / "site-packages/torch";
    if (python.starts_with("python3") && tree.exists(folder / "version.py")) return folder;
  }
  // The working directory goes off the path first, so that nothing of the user's is run.
  const std::string where =
      output_of(tree, "torch",
                {"python3", "-B", "-c",
                 "import sys; sys.path = [p for p in sys.path if p]; import importlib.util as u; "
                 "print(u.find_spec('torch').origin)"});
  const Path folder = Path(trimmed(where)).parent_path();
  if (!folder.empty() && tree.exists(folder / "version.py")) return folder;
  return std::nullopt;
}

/// Of `name = '1.2'` or `name: Optional[str] = '1.2'`; empty for None.
std::string python_text(const SystemTree& tree, const Path& file, const std::string& name) {
  for (const std::string& line : tree.pieces(file, {name + ' ', name + ':', name + '='})) {
    const std::vector<std::string> parts = split(line, "'\"");
    if (parts.size() > 1) return parts[1];
  }
  return {};
}

std::optional<Torch> read_torch(const SystemTree& tree, const Variables& variables) {
  const std::optional<Path> folder = torch_folder(tree, variables);
  if (!folder) return std::nullopt;
  const Path file = *folder / "version.py";
  const std::string version = python_text(tree, file, "__version__");
  if (version.empty()) return std::nullopt;
  const auto imports = tree.pieces(
      *folder / "utils/cpp_extension.py",
      {"from ._filelock ", "from torch.utils._filelock ", "from filelock ", "import filelock"});
  return Torch{.folder = *folder,
               .version = version,
               .cuda = release_in(python_text(tree, file, "cuda")),
               .waits_for_lock_file = imports.empty()};
}

/// As _find_cuda_home in torch/utils/cpp_extension.py.
std::optional<Toolkit> find_toolkit(const SystemTree& tree, const Variables& variables) {
  for (const char* name : {"CUDA_HOME", "CUDA_PATH"}) {
    if (!variables[name].empty()) return Toolkit{variables[name], name};
  }
  if (const auto home = prefix_of(tree, variables, "nvcc")) return Toolkit{*home, "the PATH"};
  if (tree.exists("/usr/local/cuda")) return Toolkit{"/usr/local/cuda", "default"};
  return std::nullopt;
}

std::optional<Toolkit> read_toolkit(const SystemTree& tree, const Variables& variables) {
  std::optional<Toolkit> toolkit = find_toolkit(tree, variables);
  if (!toolkit) return toolkit;
  const Path home = toolkit->home;
  toolkit->has_nvcc = tree.exists(home / "bin/nvcc");
  if (!toolkit->has_nvcc) return toolkit;
  toolkit->release =
      release_in(output_of(tree, "nvcc", {home / "bin/nvcc", "--version"}), "release");
  if (!toolkit->release) toolkit->release = release_in(tree.text(home / "version.json"), "version");
  return toolkit;
}

std::optional<bool> has_library(const SystemTree& tree, const Variables& variables,
                                const std::string& start) {
  for (const std::string& folder : split(variables["LD_LIBRARY_PATH"], ":")) {
    for (const std::string& name : tree.entries(folder)) {
      if (name.starts_with(start) && tree.exists(Path(folder) / name)) return true;
    }
  }
  if (!tree.exists("/etc/ld.so.cache")) return std::nullopt;
  return !tree.pieces("/etc/ld.so.cache", {start}, std::string_view("\0", 1)).empty();
}

}  // namespace

Software read_software(const SystemTree& tree, const Variables& variables) {
  Software software{.torch = read_torch(tree, variables),
                    .toolkit = read_toolkit(tree, variables),
                    .verbs_library = has_library(tree, variables, "libibverbs.so"),
                    .network_plugin = has_library(tree, variables, "libnccl-net")};
  if (tree.exists("/dev/null")) software.verbs_devices = tree.exists("/dev/infiniband");
  return software;
}

}  // namespace stepsim::calibrate
