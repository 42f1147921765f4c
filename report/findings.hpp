#pragma once

#include <span>

#include "core/finding.hpp"
#include "report/page.hpp"

namespace stepsim::report {

/// Each finding under a heading of its own, numbered from `first`: the evidence, the check, the fix
/// and its gain. Commands are never wrapped, so that they can be pasted.
void add_findings(Page& page, std::span<const Finding> findings, int first = 1);

}  // namespace stepsim::report
