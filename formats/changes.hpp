#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/node.hpp"

namespace stepsim::formats {

/// A new value for a dotted key. Null removes the key, and a set of keys is merged in.
struct Change {
  std::string key;
  Node value;
};

/// Changes that are made together.
struct Changes {
  std::vector<Change> list;
  std::string text;  ///< As they were written.
};

/// A key as it is declared, where it was typed without its section ("network.speed") or as `gpus`,
/// `machine` or `price`. Any other stays as it was typed.
[[nodiscard]] std::string full_key(std::string_view typed);

/// "cluster.nvlink=pairs" or "nvlink=pairs", with the value read as YAML. `origin` names the flag,
/// for messages.
[[nodiscard]] Change parse_change(std::string_view assignment, const std::string& origin);

/// Splits at blanks that are outside quotes and brackets.
[[nodiscard]] std::vector<std::string> words_of(std::string_view text);

/// "nodes=2 cluster.gpu=RTX 4090". A word without `=` continues the value before it.
[[nodiscard]] Changes parse_changes(std::string_view text, const std::string& origin);

}  // namespace stepsim::formats
