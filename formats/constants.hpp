#pragma once

#include <string>

#include "core/knowledge.hpp"

namespace stepsim::formats {

/// data/constants/ and data/doubts.json, as built into the program.
[[nodiscard]] Knowledge built_in_knowledge();

/// compute.json and links.json of another folder, such as a refit's, with the built-in doubts.
[[nodiscard]] Knowledge read_knowledge(const std::string& folder);

/// Replaces the values in such a folder, to four digits, and keeps the rest of each row.
void write_constants(const std::string& folder, const Parameters& parameters);

}  // namespace stepsim::formats
