#pragma once

#include "core/result.hpp"

namespace stepsim {

/// The total of `result.whole_job`, with training and evaluation as unsure as the step. The other
/// phases are rough figures that no measurement has checked, and count from half to double.
[[nodiscard]] inline Range<Seconds> whole_job_range(const Result& result) {
  const WholeJob& job = *result.whole_job;
  const Seconds passes = job[JobPhase::train] + job[JobPhase::evaluate];
  const Seconds rest = job.total() - passes;
  return {passes * (result.step_time_range.low / result.step_time) + rest / 2,
          passes * (result.step_time_range.high / result.step_time) + rest * 2};
}

}  // namespace stepsim
