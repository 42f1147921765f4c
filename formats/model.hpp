#pragma once

#include <string>

#include "core/model_config.hpp"
#include "formats/node.hpp"

namespace stepsim::formats {

/// A model's config as written, so with the place of each key.
struct ModelFile {
  std::string name;
  Node config;
  bool is_built_in = false;
};

/// The value of `model`: a path to a config.json or its folder, a catalog name, or the config.
/// As in Transformers, a local model beats a published one of the same name.
[[nodiscard]] ModelFile find_model(const Node& model);

/// `edits` have dotted keys. Lists of anything but numbers or texts say nothing of a model's
/// shape, and are dropped.
[[nodiscard]] ModelConfig read_model(const ModelFile& file, const Node::Map& edits = {});

/// What `find_model` reads back: the name of a catalog model, else the config.
[[nodiscard]] Node model_node(const ModelConfig& config);

}  // namespace stepsim::formats
