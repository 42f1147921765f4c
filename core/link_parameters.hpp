#pragma once

#include <array>

#include "core/constant.hpp"

namespace stepsim {

/// What links and NCCL deliver. Meanings, units and sources: data/constants/links.json.
struct LinkParameters {
  double pcie_share = 0;
};

inline constexpr auto link_constants = std::to_array<Constant<LinkParameters>>({
    {"pcie_share", &LinkParameters::pcie_share},
});

}  // namespace stepsim
