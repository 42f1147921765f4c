#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace stepsim::formats {

/// A longer line comes in pieces, each cut after a comma if it has one.
inline constexpr std::size_t longest_log_line = std::size_t{1} << 16;

/// Calls `visit` with each line of a log of any size, in bounded memory. A carriage return ends a
/// line too, as progress bars use it, but only a line feed adds to `number`, which starts at 1.
/// Lines come without a BOM and without terminal codes, and empty ones are skipped.
///
/// Throws InputError where the file cannot be read.
using LineVisitor = std::function<void(std::string_view line, std::size_t number)>;
void for_each_line(const std::string& path, const LineVisitor& visit);

/// The same for text that was pasted.
void for_each_line_in(std::string_view text, const LineVisitor& visit);

}  // namespace stepsim::formats
