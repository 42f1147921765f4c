#pragma once

#include <string>
#include <string_view>

#include "core/error.hpp"
#include "formats/node.hpp"
#include "formats/tree_builder.hpp"

namespace stepsim::formats {

/// The text is not JSON at all.
struct JsonSyntaxError : InputError {
  using InputError::InputError;
};

/// Comments are skipped. The NaN and Infinity that Python writes are read as text.
[[nodiscard]] Node parse_json(std::string_view text, const Place& start,
                              Repeats repeats = Repeats::refused);

enum class Layout { one_line, indented };

/// Whole numbers are written without a decimal point.
[[nodiscard]] std::string json_text(const Node& node, Layout layout = Layout::indented);

}  // namespace stepsim::formats
