#include <unistd.h>

#include <algorithm>
#include <array>

#include "calibrate/system/parts.hpp"
#include "core/words.hpp"

namespace stepsim::calibrate {
namespace {

/// Only these are read, so that a saved tree holds no secrets.
bool bears_on_a_job(std::string_view entry) {
  constexpr auto starts = std::to_array<std::string_view>({"NCCL_",
                                                           "CUDA_VISIBLE_DEVICES=",
                                                           "CUDA_DEVICE_ORDER=",
                                                           "CUDA_HOME=",
                                                           "CUDA_PATH=",
                                                           "OMP_NUM_THREADS=",
                                                           "MKL_NUM_THREADS=",
                                                           "SLURM_CPUS_",
                                                           "SLURM_MEM_",
                                                           "SLURM_JOB_NUM_NODES=",
                                                           "SLURM_STEP_TASKS_PER_NODE=",
                                                           "OMPI_COMM_WORLD_LOCAL_SIZE=",
                                                           "LOCAL_WORLD_SIZE=",
                                                           "TORCH_EXTENSIONS_DIR=",
                                                           "XDG_CACHE_HOME=",
                                                           "HOME=",
                                                           "PATH=",
                                                           "LD_LIBRARY_PATH=",
                                                           "VIRTUAL_ENV=",
                                                           "CONDA_PREFIX=",
                                                           "DS_SKIP_CUDA_CHECK="});
  return std::ranges::any_of(starts, [&](auto start) { return entry.starts_with(start); });
}

std::string own_environment() {
  std::string text;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (bears_on_a_job(*entry)) text.append(*entry).push_back('\n');
  }
  return text;
}

/// The first to set a variable wins.
void add(Variables& variables, const std::vector<std::string>& lines, const std::string& file) {
  for (const std::string& line : lines) {
    const std::size_t sign = line.find('=');
    if (sign == std::string::npos) continue;
    const std::string name = line.substr(0, sign);
    if (variables.values.emplace(name, line.substr(sign + 1)).second && !file.empty()) {
      variables.files[name] = file;
    }
  }
}

}  // namespace

Variables read_variables(const SystemTree& tree) {
  Variables variables;
  add(variables, split(tree.recorded("environment", own_environment), "\n"), "");
  const std::string own_file = variables["NCCL_CONF_FILE"].empty()
                                   ? variables["HOME"] + "/.nccl.conf"
                                   : variables["NCCL_CONF_FILE"];
  for (const std::string& file : {own_file, std::string("/etc/nccl.conf")}) {
    add(variables, tree.pieces(file, {"NCCL_"}), file);
  }
  return variables;
}

}  // namespace stepsim::calibrate
