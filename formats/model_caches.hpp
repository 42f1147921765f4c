#pragma once

#include <optional>
#include <string>

// Where a model's config.json lies once it has been downloaded. Nothing here uses the network.

namespace stepsim::formats {

/// "owner/name" or "name", in the letters that the Hub allows.
[[nodiscard]] bool is_hub_name(const std::string& name);

/// In the cache of Hugging Face or of ModelScope, wherever their variables put it. The letter case
/// of `name` does not matter, as on the Hub.
[[nodiscard]] std::optional<std::string> cached_config(const std::string& name);

/// Of a cache's folder for one model, which holds its revisions under snapshots/.
[[nodiscard]] std::optional<std::string> snapshot_config(const std::string& folder);

/// Where `--fetch` keeps it, whether or not it is there yet.
[[nodiscard]] std::string fetched_config(const std::string& name);

}  // namespace stepsim::formats
