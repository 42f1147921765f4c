#pragma once

#include <string>

#include "core/trace.hpp"

namespace stepsim::formats {

/// Chrome's trace event format, which ui.perfetto.dev opens: a process for each rank, a thread
/// for each lane, and a counter of allocated memory.
[[nodiscard]] std::string trace_text(const Trace& trace);

}  // namespace stepsim::formats
