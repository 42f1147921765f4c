#pragma once

#include <string>

#include "core/result.hpp"
#include "report/page.hpp"

namespace stepsim::report {

/// "43.2 samples/s in 12 processes of rank 0, while the other ranks wait", of a job that has any.
[[nodiscard]] std::string preprocessing_text(const Result& result);

/// A heading, and the phases of `result.whole_job` in their order.
void add_whole_job(Page& page, const Result& result);

}  // namespace stepsim::report
