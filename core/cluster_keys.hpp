#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/cluster.hpp"

namespace stepsim {

/// A key that two clusters both state, differently. The values are as they are typed.
struct Disagreement {
  std::string key;
  std::string first;
  std::string second;
};

[[nodiscard]] std::vector<Disagreement> disagreements(Cluster first, Cluster second);

/// `under` with every key that `over` states.
[[nodiscard]] Cluster overlaid(Cluster under, Cluster over);

/// Whether `key` says how many GPUs a job uses, which is the job's to say and not the machine's.
[[nodiscard]] bool counts_gpus(std::string_view key);

/// The dotted keys that `cluster` states.
[[nodiscard]] std::vector<std::string> stated_keys(Cluster cluster);

/// `cluster` without the stated keys for which `drop(key)` is true.
[[nodiscard]] Cluster without(Cluster cluster, const std::function<bool(std::string_view)>& drop);

}  // namespace stepsim
