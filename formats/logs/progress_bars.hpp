#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace stepsim::formats {

enum class BarKind {
  steps,          ///< Optimizer steps of the run: the Trainer's, which has no title, or ms-swift's.
  epoch_steps,    ///< Optimizer steps of an epoch: torchtune's.
  epoch_batches,  ///< Passes of an epoch: Lightning's, and those of most plain loops.
  preprocessing,  ///< Samples, as the `datasets` package maps them.
};

/// One drawing of a progress bar of tqdm, Rich or the Trainer in a notebook, or the end of one.
struct BarDrawing {
  BarKind kind = BarKind::steps;
  double done = 0;
  double total = 0;  ///< Zero where it has none.
  std::optional<double> elapsed;
  std::optional<double> seconds_each;
  int processes = 0;  ///< The title's num_proc, or zero.
};

/// A line holds several where a paste has lost its carriage returns. Those that are titled as an
/// evaluation, a download, or loading or saving are left out.
[[nodiscard]] std::vector<BarDrawing> bars_in(std::string_view line);

}  // namespace stepsim::formats
