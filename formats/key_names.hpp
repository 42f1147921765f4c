#pragma once

#include <string>
#include <string_view>

namespace stepsim::formats {

/// Whether a dotted name holds a value: "model", "cluster.network.speed".
[[nodiscard]] bool is_key(std::string_view name);

/// Whether it holds other keys: "cluster.network". The empty name is the whole scenario.
[[nodiscard]] bool is_section(std::string_view name);

/// "the keys here are kind, speed, ...".
[[nodiscard]] std::string keys_under(std::string_view section);

/// The likely fix for a name that is neither.
[[nodiscard]] std::string advice_on_unknown_key(std::string_view name);

}  // namespace stepsim::formats
