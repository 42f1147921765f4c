#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "workload/model.hpp"

namespace stepsim::workload {

inline Workload built(const ModelConfig& config, const Recipe& recipe) {
  std::vector<std::string> notes;
  return build(config, recipe, notes);
}

inline doctest::Approx within(double share, double value) {
  return doctest::Approx(value).epsilon(share).scale(0);
}

using Pass = std::vector<Operator> Segment::*;

/// The sum of `measure` over every run of every kernel in one pass of a layer.
template <class Measure>
double sum(const Layer& layer, Pass pass, Measure measure) {
  double total = 0;
  for (const Segment& segment : layer.segments) {
    for (const Operator& kernel : segment.*pass) total += kernel.count * measure(kernel);
  }
  return total;
}

inline double kernels(const Layer& layer, Pass pass, OperatorKind kind) {
  return sum(layer, pass, [&](const Operator& kernel) { return kernel.kind == kind; });
}

inline double flops(const Layer& layer, Pass pass) {
  return sum(layer, pass, [](const Operator& kernel) { return kernel.flops.value(); });
}

/// The last block, which is past any start without gradients.
inline const Layer& last_block(const Workload& workload) {
  return *std::find_if(workload.layers.rbegin(), workload.layers.rend(),
                       [](const Layer& layer) { return layer.role == LayerRole::block; });
}

}  // namespace stepsim::workload
