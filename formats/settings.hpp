#pragma once

#include "core/keys.hpp"
#include "formats/node.hpp"

namespace stepsim::formats {

/// States the key's setting, as read from `value`.
void read_setting(const Key& key, const Node& value);

/// What `read_setting` reads back. The key has a value.
[[nodiscard]] Node setting_node(const Key& key);

}  // namespace stepsim::formats
