#pragma once

#include "calibrate/checks/check.hpp"
#include "core/checkup.hpp"

namespace stepsim::calibrate {

/// Makes every check. It reads and measures nothing itself, so a link that is slow for no visible
/// reason passes.
[[nodiscard]] Checkup examine(const Patient& patient);

}  // namespace stepsim::calibrate
