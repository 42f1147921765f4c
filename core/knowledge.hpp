#pragma once

#include <string>
#include <vector>

#include "core/doubts.hpp"
#include "core/parameters.hpp"

namespace stepsim {

/// How well one constant is known: the rest of its row in data/constants/*.json.
/// Constants are positive, and their doubt is a standard deviation of the natural logarithm.
struct Belief {
  std::string meaning;
  std::string unit;
  std::string source;
  double prior = 0;        ///< The value by `source`, before any fit.
  double prior_doubt = 0;  ///< How far a fit may move from `prior`. Zero: it is not fitted.
  double low = 0;          ///< Physical bounds.
  double high = 0;
};

struct Knowledge {
  Parameters parameters;
  std::vector<Belief> beliefs;  ///< Indexed like `parameters`.
  Doubts doubts;
};

}  // namespace stepsim
