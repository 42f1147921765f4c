#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/result.hpp"

// What the GPUs of a split model wait for, in the words of its degrees.

namespace stepsim::report {

/// One wait in two jobs, as shares of their steps.
struct WaitShift {
  std::string_view name;  ///< "the pipeline's bubble", "tensor-parallel traffic".
  double from = 0;
  double to = 0;
  double growth = 0;  ///< Of its cost for a sample, as a share of the dearer job's whole cost.
  bool degree_differs = false;
};

/// The bubble, the exposed traffic of each degree, and the rest of the links' time. The one whose
/// cost differs most comes first. Empty where neither job splits its model.
[[nodiscard]] std::vector<WaitShift> wait_shifts(const Result& from, const Result& to);

/// "The pipeline's bubble goes from 4% of the step to 12%, and tensor-parallel traffic from 20% to
/// 9%." It names those that move by a point and a half, and those of a degree that differs. It may
/// be empty.
[[nodiscard]] std::string shifts_text(const Result& from, const Result& to);

/// "The pipeline's bubble takes 12% of the step, and tensor-parallel traffic 9%." Empty where none
/// takes a point and a half.
[[nodiscard]] std::string waits_text(const Result& result);

}  // namespace stepsim::report
