#pragma once

#include <cstddef>
#include <string_view>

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

}  // namespace stepsim
