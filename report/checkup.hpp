#pragma once

#include <string>

#include "core/checkup.hpp"
#include "report/page.hpp"

namespace stepsim::report {

[[nodiscard]] std::string checkup_text(const Checkup& checkup, Colour colour);

}  // namespace stepsim::report
