#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/job_files.hpp"
#include "formats/node.hpp"

namespace stepsim::commands {

/// What the files given to a command hold.
struct Input {
  formats::Node scenario;                     ///< Or a list of them. Null where there is no file.
  std::shared_ptr<const JobFiles> job_files;  ///< Where they are a job's own.
};

/// A scenario or a list of them; or a job's own files, perhaps with a scenario that adds to them
/// and with the model's config.json. `held` are a job's own files that are on no disk.
[[nodiscard]] Input read_input(const std::vector<std::string>& files,
                               const std::vector<JobFile>& held = {});

}  // namespace stepsim::commands
