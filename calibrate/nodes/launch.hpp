#pragma once

#include <functional>
#include <optional>
#include <string>

namespace stepsim::calibrate {

/// Gives an environment variable's value, or nothing.
using Environment = std::function<std::string(const char*)>;

[[nodiscard]] std::string real_environment(const char* name);

/// This process among those that mpirun, srun or torchrun started.
struct Launch {
  int rank = 0;
  int ranks = 1;
  std::string job;   ///< The same for all its ranks, and for no other job.
  std::string host;  ///< Where rank 0 listens.
  int port = 0;
};

/// `rendezvous` is the user's "HOST" or "HOST:PORT". Without it rank 0 is looked for at
/// MASTER_ADDR, on the first node of Slurm's step, on this host if all ranks are, or on mpirun's
/// host. The port is the one after MASTER_PORT, which is torchrun's own, or else follows from the
/// job's name.
[[nodiscard]] Launch launch_from(const Environment& environment,
                                 const std::optional<std::string>& rendezvous);

}  // namespace stepsim::calibrate
