#pragma once

#include <string>
#include <string_view>

#include "core/symptoms.hpp"

namespace stepsim::formats {

/// Adds what a log of any size shows. Throws InputError where it cannot be read.
void read_symptoms(const std::string& path, Symptoms& symptoms);

/// The same for lines that were pasted after `flag`.
void read_pasted_symptoms(std::string_view text, const std::string& flag, Symptoms& symptoms);

}  // namespace stepsim::formats
