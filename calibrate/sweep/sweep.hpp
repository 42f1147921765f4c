#pragma once

#include <functional>
#include <vector>

#include "calibrate/sweep/plan.hpp"
#include "core/progress.hpp"

namespace stepsim::calibrate {

struct SweepOptions {
  Depth depth = Depth::full;
  Progress progress = no_progress;
  std::function<void(const Profile&)> after_stage = [](const Profile&) {};
};

/// Asks every node what it has. A node whose GPUs cannot be used says why in `reason`.
[[nodiscard]] std::vector<Message> describe_nodes(Bench& bench);

/// Times the plan for `nodes` within two minutes of the bench's clock (quick: 20 s; several nodes:
/// half as much again), and adds to `profile` as it goes, so that Interrupted loses nothing.
///
/// Each stage has its share of the time that is left, and what does not fit in it is left out. Time
/// lost to a hang is not counted. Work that fails is not tried again on the same GPUs.
void sweep(Bench& bench, const std::vector<Inventory>& nodes, const SweepOptions& options,
           Profile& profile);

}  // namespace stepsim::calibrate
