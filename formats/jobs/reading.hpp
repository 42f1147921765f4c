#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/job_files.hpp"
#include "formats/node.hpp"
#include "formats/shell/sources.hpp"

namespace stepsim::formats {

/// The GPUs that a job is read for. Zero: not known.
struct GpuCount {
  int per_node = 0;
  int nodes = 0;
  bool beats_files = true;  ///< If not, it is only what a job gets that takes all GPUs.
};

struct ImportedJob {
  Node::Map keys;  ///< Dotted, each with the place where it was written.
  JobFiles files;
};

/// Reads a job's own files, and those that they name unless the disk is closed. Runs nothing.
[[nodiscard]] ImportedJob import_job(const std::vector<JobFile>& files, shell::Sources::Disk disk,
                                     GpuCount count = {});

/// The document in a file, or nothing where the file is one of a job's own. A faulty file that is
/// not clearly a job's is taken for a scenario, and refused as one.
[[nodiscard]] std::optional<Node> scenario_in(const JobFile& file);

/// The place of a key that follows from a default of the framework or the launcher.
inline constexpr std::string_view default_place = "the job's default";

}  // namespace stepsim::formats
