#pragma once

#include <optional>
#include <string>
#include <vector>

#include "calibrate/sweep/plan.hpp"

namespace stepsim::calibrate {

/// An answer other than `done`.
struct Fault {
  int node = 0;
  std::string status;
  std::string reason;
  Seconds waited;
};

struct Sampled {
  std::vector<Reading> readings;
  std::optional<Fault> fault;                         ///< Then there are no readings.
  std::vector<std::pair<int, std::string>> warnings;  ///< Of a node, while it was under load.
};

struct Patience {
  Seconds allowance;   ///< After it, three samples are enough, or two long ones.
  Seconds first_call;  ///< It may have to start the GPUs, or NCCL.
};

/// Times `piece` on `nodes`. The first call only warms up. A sample is as many calls back to back
/// as take a tenth of the allowance, and samples are taken until their median is stable.
[[nodiscard]] Sampled sample(Bench& bench, const Piece& piece, const std::vector<int>& nodes,
                             const std::string& group_id, Patience patience);

}  // namespace stepsim::calibrate
