#pragma once

#include <optional>
#include <string>
#include <vector>

#include "calibrate/system/build_locks.hpp"
#include "calibrate/system/software.hpp"
#include "calibrate/system/system.hpp"
#include "core/finding.hpp"
#include "core/scenario.hpp"

namespace stepsim::calibrate {

/// What the checks look at.
struct Patient {
  System system;
  std::vector<Gpu> models;  ///< For each of the system's GPUs, or none.
  Software software;
  BuildLocks builds;
  std::optional<Scenario> job;   ///< With its number of GPUs.
  std::optional<Bytes> job_ram;  ///< For a node. Nothing where the job names no model.

  /// The job's processes on this node; without a job, one for each GPU.
  [[nodiscard]] int ranks() const;
  /// Nothing where neither a job nor Slurm tells.
  [[nodiscard]] std::optional<int> nodes() const;
};

/// Of one check. With no finding and nothing unchecked, it has passed.
struct CheckOutcome {
  std::vector<Finding> findings;
  std::vector<std::string> notes;
  std::string unchecked;  ///< Why it could not be made, or not wholly.
  bool applies = true;

  void show(std::string cause, std::string evidence, std::string fix);
  void suspect(std::string cause, std::string evidence, std::string fix, std::string check);
};

using Check = CheckOutcome(const Patient&);

Check check_driver, check_gpu_use, check_throttling, check_gpus_alike;  // gpus.cpp
Check check_link_widths, check_acs, check_iommu;                        // pcie.cpp
Check check_p2p, check_nvlinks;                                         // peers.cpp
Check check_interface, check_rdma;                                      // network.cpp
Check check_cores, check_ram, check_shared_memory;                      // host.cpp
Check check_toolkit, check_torch_build, check_build_locks;              // builds.cpp

/// Why nothing can be said of the GPUs; empty where the driver has described some.
[[nodiscard]] std::string why_gpus_unknown(const System& system);

/// "GPU 1", "GPUs 0, 1 and 3"
[[nodiscard]] std::string gpus_text(const std::vector<int>& indices);

/// "NCCL_P2P_DISABLE=1", with the file that sets it, if one does.
[[nodiscard]] std::string variable_text(const Variables& variables, const std::string& name);

/// A fix that takes the variable away.
[[nodiscard]] std::string unset_text(const Variables& variables, const std::string& name);

/// `text` as one word of a shell command.
[[nodiscard]] std::string as_shell_word(const std::string& text);

}  // namespace stepsim::calibrate
