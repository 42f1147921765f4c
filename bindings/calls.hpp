#pragma once

#include <vector>

#include "commands/answer.hpp"
#include "commands/sweep.hpp"
#include "core/progress.hpp"
#include "formats/node.hpp"

namespace stepsim::bindings {

/// Runs a call as stepsim/_calls.py writes it: one map of "command", the members of its Request and
/// those of its options, each under its own name. A change is [key, value].
[[nodiscard]] commands::Answer answer_call(const formats::Node& call, const Progress& progress);

/// `grid` lists the axes, an axis its points, and a point its changes.
[[nodiscard]] std::vector<commands::SweepRow> sweep_calls(const formats::Node::List& calls,
                                                          const formats::Node& grid,
                                                          const Progress& progress);

}  // namespace stepsim::bindings
