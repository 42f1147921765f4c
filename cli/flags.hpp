#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/scenario_document.hpp"

namespace stepsim::cli {

/// A flag that stands for `--set KEY=VALUE`.
struct ShortFlag {
  std::string name;
  std::string key;
  std::string placeholder;
  std::string help;
};

/// Those for the keys under `section`: "model", "cluster", "training", "data" or "collective".
[[nodiscard]] std::vector<ShortFlag> short_flags(std::string_view section);

[[nodiscard]] formats::Change change_of(const ShortFlag& flag, const std::string& value);

}  // namespace stepsim::cli
