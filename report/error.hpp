#pragma once

#include <exception>
#include <string>
#include <string_view>

namespace stepsim::report {

/// An error's message within the page, as lines.
[[nodiscard]] std::string error_text(std::string_view message);

/// The message for an error that is not an InputError.
[[nodiscard]] std::string failure_text(const std::exception& error);

}  // namespace stepsim::report
