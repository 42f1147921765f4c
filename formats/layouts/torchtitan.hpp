#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/layouts/layout.hpp"

// Up to 0.2 torchtitan reads a TOML file, whose keys are also flags. From 0.4 it calls a Python
// function, a recipe. A setting is named here by its section and key in either.

namespace stepsim::formats {

enum class TitanConfig { toml, recipe };

/// The degrees of data, tensor, context and expert parallelism.
[[nodiscard]] Node::Map torchtitan_degrees(const JobLayout& layout, TitanConfig config);
[[nodiscard]] Node::Map torchtitan_stages(const JobLayout& layout, TitanConfig config);
[[nodiscard]] Node::Map torchtitan_batch(const JobLayout& layout, TitanConfig config);

/// In a recipe this is Python, to be written without quotes.
[[nodiscard]] Node::Map torchtitan_recomputation(const JobLayout& layout, TitanConfig config);

/// The layers of each chunk as torchtitan deals them out, where the embedding counts as `first`
/// layers and the head as `last`. Empty where it refuses to.
[[nodiscard]] std::vector<int> torchtitan_chunks(int layers, int chunks, int first, int last);

/// A value as TOML or Python has it.
[[nodiscard]] std::string titan_literal(const Node& value, TitanConfig config);

/// The line with which a recipe imports one of torchtitan's names. Empty for another name.
[[nodiscard]] std::string recipe_import(std::string_view name);

}  // namespace stepsim::formats
