#include "core/finding.hpp"

#include <fmt/format.h>

namespace stepsim {

std::string times_text(double factor) {
  return fmt::format("{:.{}f}x", factor, factor < 3 ? 2 : (factor < 30 ? 1 : 0));
}

}  // namespace stepsim
