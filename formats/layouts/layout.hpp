#pragma once

#include <string_view>
#include <vector>

#include "core/degrees.hpp"
#include "core/model_config.hpp"
#include "formats/node.hpp"

// A job's layout in the words of the frameworks that split models. Both the files of a new job and
// the edits of a user's own are made from these.
//
// Each function gives every setting that it governs. One that must not be given is null, so that an
// edit knows to remove it.

namespace stepsim::formats {

/// The most chunks of a pipeline, and layers of a model, that a job's files may name.
inline constexpr int most_pipeline_parts = 4096;

struct JobLayout {
  Training training;
  int gpus = 1;
  int layers = 0;  ///< Zero where they are not known.

  [[nodiscard]] Degrees degrees() const { return degrees_of(training); }
  [[nodiscard]] int virtual_stages() const;
  [[nodiscard]] int data_ranks() const;
  [[nodiscard]] int replicas() const { return data_ranks() * degrees().context; }
  [[nodiscard]] double global_batch() const;

  /// The layers of each chunk of the pipeline. Empty without one, or where they are not known.
  [[nodiscard]] std::vector<int> chunks() const;
};

/// `value`, or null unless `wanted`.
[[nodiscard]] inline Node only_if(bool wanted, const Node& value = true) {
  return wanted ? value : Node{};
}

/// The first of `keys` that is a number in the config, or else `absent`.
[[nodiscard]] double config_number(const ModelConfig& config,
                                   std::initializer_list<std::string_view> keys, double absent = 0);
[[nodiscard]] bool config_flag(const ModelConfig& config, std::string_view key, bool absent);
[[nodiscard]] std::string config_text(const ModelConfig& config, std::string_view key);

}  // namespace stepsim::formats
