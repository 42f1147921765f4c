#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/scenario.hpp"

namespace stepsim {

/// A scenario key with a new value, both as they are typed after `--set`.
struct KeyChange {
  std::string key;
  std::string value;  ///< "null" removes the key.
  bool operator==(const KeyChange&) const = default;
};

/// The keys that either states and whose values differ, with those of `to`. In the order
/// of the reference. The model is not compared.
[[nodiscard]] std::vector<KeyChange> changes_between(Scenario from, Scenario to);

/// "training.strategy=zero2 training.micro_batch=4", as `--with` reads it.
[[nodiscard]] std::string text_of(std::span<const KeyChange> changes);

}  // namespace stepsim
