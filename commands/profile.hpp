#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/answer.hpp"
#include "commands/context.hpp"
#include "core/profile.hpp"
#include "formats/changes.hpp"

namespace stepsim::commands {

struct ProfileOptions {
  /// Other tools' output, files of measurements or earlier profiles. "-" is standard input.
  std::vector<std::string> logs;
  std::vector<formats::Change> changes;  ///< Of `cluster` keys. They beat what was found.
  /// Written whole or not at all. With `logs`, a profile that is already there is extended.
  std::optional<std::string> output;
};

/// Adds the logs and the changes to `profile`, which may be empty, and fits it.
[[nodiscard]] Answer finish_profile(Profile profile, const ProfileOptions& options,
                                    const Context& context);

}  // namespace stepsim::commands
