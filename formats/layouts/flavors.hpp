#pragma once

#include <string_view>

#include "core/model_config.hpp"
#include "formats/node.hpp"

namespace stepsim::formats {

/// One of the models that torchtitan has. It builds no other without new code.
struct Flavor {
  std::string_view family;
  std::string_view name;
  std::string_view model;   ///< Its name in our catalog, or its config as JSON.
  std::string_view assets;  ///< The folder of its tokenizer, as torchtitan's script downloads it.
  bool in_toml = true;      ///< Whether 0.2 has it.
  int longest_context = 0;

  [[nodiscard]] Node scenario_model() const;
  [[nodiscard]] int layers() const;
};

/// Each is null where there is none.
[[nodiscard]] const Flavor* flavor_named(std::string_view family, std::string_view name);
[[nodiscard]] const Flavor* flavor_of(const ModelConfig& config);

}  // namespace stepsim::formats
