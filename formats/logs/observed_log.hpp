#pragma once

#include <optional>
#include <string>

#include "formats/logs/training_log.hpp"
#include "formats/node.hpp"

namespace stepsim::formats {

/// A log among the words of an observed run.
struct ObservedLog {
  std::string name;  ///< Its path as written; empty for pasted lines.
  TrainingLog log;
};

/// Reads the log at `path`, which starts from the folder of `place`.
[[nodiscard]] ObservedLog read_observed_log(const std::string& path, const Place& place);

/// Takes a path or pasted lines out of `words`, as in "nodes=2 train.log 13GiB". What is pasted
/// runs to the end.
[[nodiscard]] std::optional<ObservedLog> take_log(std::string& words, const Place& place);

}  // namespace stepsim::formats
