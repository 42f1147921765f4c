#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/plan.hpp"
#include "formats/launch/files.hpp"
#include "formats/layouts/layout.hpp"

// The files of the frameworks that split models. `launch.sh` comes first. An empty `program` is the
// framework's own.

namespace stepsim::formats {

[[nodiscard]] LaunchFiles megatron_files(const Plan& plan, const std::string& program);
[[nodiscard]] LaunchFiles torchtitan_files(const Plan& plan, const std::string& program);

/// A model as Megatron builds it.
struct MegatronModel {
  std::string program;
  Node::Map flags;  ///< Empty where it builds nothing like it.
  int layers = 0;
  double vocabulary = 0;
  std::vector<std::string> notes;
};
[[nodiscard]] MegatronModel megatron_model(const Result& result);

/// The optimizer steps of the whole run, or a few to time where its length is not known.
[[nodiscard]] double steps_of(const Result& result);

/// Imports `files`, of which the first is the one to start, and gives a sentence for each setting
/// of the plan that does not come back. So nothing that `framework` lacks is dropped in silence.
[[nodiscard]] std::vector<std::string> lost_settings(const Plan& plan,
                                                     const std::vector<OutputFile>& files,
                                                     std::string_view framework);

}  // namespace stepsim::formats
