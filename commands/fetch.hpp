#pragma once

#include "core/progress.hpp"
#include "formats/node.hpp"

namespace stepsim::commands {

/// Downloads the config.json of `model` to where formats::find_model looks, unless that is a local
/// path, or the catalog or a hub's cache has this very name. It runs curl, with HF_ENDPOINT and
/// HF_TOKEN. This is stepsim's only use of the internet.
void fetch_config(const formats::Node& model, const Progress& progress);

}  // namespace stepsim::commands
