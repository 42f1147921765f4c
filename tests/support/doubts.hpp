#pragma once

#include <string>

#include "tests/support/scenarios.hpp"

namespace stepsim::tests {

/// A step of 100 s that is all Python, but for a GPU's millisecond: its time follows
/// `data.host_per_sample` in proportion, so ranges and anchors have closed forms.
inline const std::string host_bound =
    "model=gpt2 model.n_layer=1 cluster.gpu=4090 training.seq_len=8 data.host_per_sample=100s ";

inline UncertainInput host_time(const std::string& name, Range<double> spread,
                                Owner owner = Owner::job) {
  return {.doubt = {name, "time it"},
          .owner = owner,
          .spread = spread,
          .bounds = {0.01, 100},
          .levers = {{.name = "data.host_per_sample"}}};
}

inline Knowledge knowledge_with(Doubts doubts) {
  Knowledge known = knowledge();
  known.doubts = std::move(doubts);
  return known;
}

}  // namespace stepsim::tests
