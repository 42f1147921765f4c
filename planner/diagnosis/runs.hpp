#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/diagnosis.hpp"
#include "planner/diagnosis/subject.hpp"

namespace stepsim::planner::diagnosis {

/// The observed times, each as a step.
[[nodiscard]] std::vector<TimedRun> timed_runs(const Subject& job, const Anchoring& anchoring);

/// The run to explain: the job's own, unless another is the one that disappoints. Null where only
/// a variant was timed, as a basis for the job's prediction.
[[nodiscard]] const TimedRun* run_to_explain(const Subject& job, std::span<const TimedRun> runs);

/// `unanchored` is the explained run's job without any run.
[[nodiscard]] Contrast contrast(const Subject& unanchored, const TimedRun& run,
                                const TimedRun& other);

/// Where seconds a step make one run look worse than samples a second do.
[[nodiscard]] std::optional<Finding> misread_step(const TimedRun& run, const TimedRun& other);

}  // namespace stepsim::planner::diagnosis
