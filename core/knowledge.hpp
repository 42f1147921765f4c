#pragma once

#include <string>
#include <vector>

#include "core/parameters.hpp"

namespace stepsim {

/// How well one constant is known: the rest of its row in data/constants/*.json.
/// Constants are positive, and their doubt is a standard deviation of the natural logarithm.
struct Belief {
  std::string meaning;
  std::string unit;
  std::string source;
  std::string measure;     ///< How a user finds the value of their own machine.
  double prior = 0;        ///< The value by `source`, before any fit.
  double prior_doubt = 0;  ///< How far a fit may move from `prior`. Zero: it is not fitted.
  double low = 0;          ///< Physical bounds.
  double high = 0;
  double spread = 0;  ///< Between like machines and software versions.
};

struct Knowledge {
  Parameters parameters;
  std::vector<Belief> beliefs;  ///< Indexed like `parameters`.
};

}  // namespace stepsim
