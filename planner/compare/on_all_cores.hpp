#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

#include "core/progress.hpp"

namespace stepsim::planner {

/// Calls `work(index, inner)` for each index, and reports the share of them that is done. Long work
/// reports to `inner`, so that it can be stopped.
void on_all_cores(std::size_t count, std::string_view stage, const Progress& progress,
                  const std::function<void(std::size_t, const Progress&)>& work);

}  // namespace stepsim::planner
