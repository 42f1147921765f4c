#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/result.hpp"

namespace stepsim {

/// A value in a job's own files.
struct Written {
  std::string value;
  std::string place;  ///< "train.sh:12"; empty for a default of the framework or the launcher.
};

/// What a job's own files tell beyond its scenario. Empty for a scenario that was written as one.
struct JobFiles {
  std::string launcher;  ///< "python", "torchrun", "deepspeed", "accelerate", ...
  std::string
      front_end;  ///< "trainer", "llama-factory", "swift", "axolotl", "torchtune", "megatron"
  std::map<std::string, Written, std::less<>> environment;  ///< As the training process sees it.
  /// The front end's own settings, under their names without dashes: "overwrite_cache".
  std::map<std::string, Written, std::less<>> settings;
  std::vector<Unmodelled> unmodelled;
  std::vector<std::string> notes;
};

}  // namespace stepsim
