#pragma once

#include <cmath>
#include <span>
#include <string>

#include "core/units.hpp"
#include "formats/node.hpp"

// How values stand in the JSON of answers.

namespace stepsim::formats {

/// The `format` of every answer.
inline constexpr int answer_format = 1;

[[nodiscard]] inline Node number(Bytes size) { return std::round(size.value()); }
[[nodiscard]] inline Node number(Seconds time) { return time.value(); }
[[nodiscard]] inline Node number(double plain) { return plain; }

template <class T>
[[nodiscard]] Node range_node(Range<T> range) {
  return Node::List{number(range.low), number(range.high)};
}

[[nodiscard]] inline Node text_list(std::span<const std::string> texts) {
  return Node::List(texts.begin(), texts.end());
}

}  // namespace stepsim::formats
