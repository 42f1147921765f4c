#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/model_config.hpp"
#include "workload/recipe.hpp"
#include "workload/workload.hpp"

namespace stepsim::workload {

enum class Modality { text, text_to_text, image, text_and_image };

/// What a config says of its inputs, from which a scenario's defaults follow.
struct ModelInputs {
  Modality modality = Modality::text;
  int max_seq_len = 0;   ///< Zero where the config sets no limit.
  int image_size = 0;    ///< Zero where the config gives none.
  int image_pixels = 0;  ///< Of a vision-language model: its fixed size, or a usual one.
  bool has_attention = true;
  bool has_fused_attention = true;  ///< False where Transformers has only the eager code (BLOOM).
  bool has_convolutions = false;
  bool has_checkpointing = true;  ///< Transformers' convolutional models have none.
  /// A captured model: only its batch can vary, and its layers cannot be cut among GPUs.
  bool recorded = false;
};

/// Throws InputError for an unknown model type, offering the nearest family.
[[nodiscard]] ModelInputs inputs_of(const ModelConfig& config);

/// The operators of one pass on one GPU, and the size of the whole model. Throws InputError for a
/// config or recipe that Transformers would refuse, and appends to `notes` what it accepts with a
/// remark.
[[nodiscard]] Workload build(const ModelConfig& config, const Recipe& recipe,
                             std::vector<std::string>& notes);

[[nodiscard]] std::vector<std::string_view> model_types();

}  // namespace stepsim::workload
