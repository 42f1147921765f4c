#pragma once

#include <string>

#include "core/imported.hpp"
#include "report/page.hpp"

namespace stepsim::report {

/// A scenario file in YAML, with everything else as comments, so that it can be saved and used.
[[nodiscard]] std::string import_text(const Imported& imported, Colour colour);

}  // namespace stepsim::report
