#pragma once

#include "core/observation.hpp"
#include "report/page.hpp"

namespace stepsim::report {

/// A line under the answer, if a run is not accounted for.
void add_warning(Page& page, const Anchoring& anchoring);

/// Each run beside its prediction before and after, the inputs that moved, and what to check of a
/// run that is not accounted for. `after` is the anchored result.
void add_anchoring(Page& page, const Anchoring& anchoring, const Result& after);

}  // namespace stepsim::report
