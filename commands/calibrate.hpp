#pragma once

#include <optional>
#include <string>

#include "commands/answer.hpp"
#include "commands/context.hpp"
#include "commands/profile.hpp"

namespace stepsim::commands {

struct CalibrateOptions {
  ProfileOptions profile;  ///< With logs, nothing is measured.
  bool quick = false;
  bool build_probes = false;
  bool host_only = false;
  std::optional<std::string> probes;      ///< The program, if it is not where it was built.
  std::optional<std::string> program;     ///< Where `stepsim` is, if it is not what runs.
  std::optional<std::string> disk;        ///< A folder on the disk to time.
  std::optional<std::string> rendezvous;  ///< "HOST" or "HOST:PORT" of rank 0.
  std::optional<std::string> wait;        ///< For the other ranks, as in "30s".
};

/// Measures this machine, or all those of the launcher that started it; ranks other than 0 answer
/// with nothing. After Ctrl-C the answer holds what was measured, with Status::interrupted.
[[nodiscard]] Answer calibrate(const Context& context, const CalibrateOptions& options);

}  // namespace stepsim::commands
