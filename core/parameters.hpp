#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "core/compute_parameters.hpp"
#include "core/link_parameters.hpp"

namespace stepsim {

/// What we believe of hardware and software. A range, an anchor on a real run and a refit are all
/// the same thing: simulating again with other values.
struct Parameters {
  ComputeParameters compute;
  LinkParameters links;

  static constexpr std::size_t count = compute_constants.size() + link_constants.size();

  /// The constants by index: those of `compute`, then those of `links`.
  [[nodiscard]] static std::string_view name(std::size_t index);
  double& operator[](std::size_t index);
  double operator[](std::size_t index) const;
};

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
