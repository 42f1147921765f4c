#pragma once

#include <string>
#include <vector>

#include "core/plan.hpp"

namespace stepsim::formats {

struct OutputFile {
  std::string name;  ///< Within the folder.
  std::string text;
};

/// What the files refer to.
struct LaunchNames {
  std::string folder;   ///< Where they go.
  std::string program;  ///< The training script. Empty for the framework's usual one.
  std::string model;    ///< As the user wrote it. Empty for an inline config.
};

struct LaunchFiles {
  std::vector<OutputFile> files;
  std::vector<std::string> notes;  ///< What the framework cannot run as it was planned.
};

[[nodiscard]] LaunchFiles launch_files(const Plan& plan, const LaunchNames& given);

/// A job's own files with their edits, each where it lay from the others.
[[nodiscard]] std::vector<OutputFile> edited_files(const JobEdits& edits);

/// Writes all of `files` or none, and gives their paths. One that exists is replaced only with
/// `force`. A file that starts with "#!" is made executable.
std::vector<std::string> write_folder(const std::string& folder,
                                      const std::vector<OutputFile>& files, bool force);

}  // namespace stepsim::formats
