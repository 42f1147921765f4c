#pragma once

#include <string>
#include <string_view>

#include "core/diagnosis.hpp"

namespace stepsim::report {

/// The sentences with which `explain` begins.
[[nodiscard]] std::string conclusion_text(const Diagnosis& diagnosis);

/// How the explained run compares with another, and how much of that is accounted for.
[[nodiscard]] std::string contrast_text(const TimedRun& run, const Contrast& contrast);

/// "the GPU's own work", "waiting for PCIe".
[[nodiscard]] std::string_view activity_text(Cause cause);

/// The job that the findings are about.
[[nodiscard]] const Result& explained_job(const Diagnosis& diagnosis);

}  // namespace stepsim::report
