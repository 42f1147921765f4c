#pragma once

#include <string>
#include <string_view>

#include "formats/node.hpp"

namespace stepsim::formats {

/// All the bytes of a file of at most 64 MB; "-" is standard input.
[[nodiscard]] std::string file_text(const std::string& path);

/// A JSON or YAML file; "-" is standard input. A file named *.json must be JSON.
[[nodiscard]] Node read_file(const std::string& path);

/// The same for text that is already in memory.
[[nodiscard]] Node read_text(const std::string& text, Source source);

/// A file of data/, which is built into the program.
[[nodiscard]] Node read_embedded(std::string_view name);

/// Leaves either all of `text` at `path`, or what was there before.
void write_file(const std::string& path, std::string_view text);

}  // namespace stepsim::formats
