#pragma once

#include <string>

#include "core/diagnosis.hpp"
#include "report/page.hpp"

namespace stepsim::report {

/// The verdict, the figures, what follows from the inputs, and then the suspects.
[[nodiscard]] std::string diagnosis_text(const Diagnosis& diagnosis, Colour colour);

}  // namespace stepsim::report
