#pragma once

#include <string>

#include "core/model_config.hpp"
#include "formats/node.hpp"

namespace stepsim::formats {

/// A model's config, or a captured model, as written, so with the place of each key.
struct ModelFile {
  std::string name;
  Node config;
  bool is_built_in = false;
  std::string note;  ///< Where another model stands in for the one that was named.
};

/// The value of `model`: the config itself, or the first of these that there is:
///
///   1. a config.json or its folder, which as in Transformers beats a published model;
///   2. this very name in the catalog, in a hub's cache, or as `--fetch` has downloaded it;
///   3. the catalog's model of that name under any owner, tuning or spelling;
///   4. with a note: the model that another machine's path or a quantized copy is named after.
[[nodiscard]] ModelFile find_model(const Node& model);

/// Whether `model` is a name on the Hub that neither 1, the catalog nor a hub's cache has.
[[nodiscard]] bool needs_download(const Node& model);

/// `edits` have dotted keys. Lists of anything but numbers or texts say nothing of a model's
/// shape, and are dropped.
[[nodiscard]] ModelConfig read_model(const ModelFile& file, const Node::Map& edits = {});

/// What `find_model` reads back: the name of a catalog model, else the config.
[[nodiscard]] Node model_node(const ModelConfig& config);

}  // namespace stepsim::formats
