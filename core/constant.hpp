#pragma once

#include <string_view>

namespace stepsim {

/// Ties a row of data/constants/*.json to the member that holds its value.
template <class Group>
struct Constant {
  std::string_view name;
  double Group::*value;
};

}  // namespace stepsim
