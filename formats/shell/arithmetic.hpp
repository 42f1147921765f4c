#pragma once

#include <functional>

#include "formats/shell/text.hpp"

namespace stepsim::formats::shell {

struct ArithmeticVariables {
  std::function<Text(View name)> load;
  std::function<void(View name, Text value)> store;
};

/// The integer arithmetic of `$(( ))`, `expr` and `bc`: the digits of the result, or an unknown
/// letter where an operand is unknown or the expression is at fault.
[[nodiscard]] Text evaluate(View expression, const ArithmeticVariables& variables = {});

}  // namespace stepsim::formats::shell
