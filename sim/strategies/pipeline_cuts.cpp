#include "sim/strategies/pipeline_cuts.hpp"

#include <algorithm>
#include <span>

#include "core/stages.hpp"

namespace stepsim::sim {
namespace {

bool is_block(const LayerCost* layer) { return layer->layer->role == workload::LayerRole::block; }

std::vector<int> by_count(const Job& job, const std::vector<const LayerCost*>& layers) {
  const int all = static_cast<int>(std::ranges::count_if(layers, is_block));
  std::vector<int> cuts{0};
  auto next = std::ranges::find_if(layers, is_block);
  for (int blocks : layers_by_chunk(job.training(), all)) {
    while (blocks > 0) blocks -= is_block(*next++) ? 1 : 0;
    cuts.push_back(static_cast<int>(next - layers.begin()));
  }
  cuts.back() = static_cast<int>(layers.size());
  return cuts;
}

Seconds time_of(const Cost& cost) {
  return cost.forward.gpu + cost.recompute.gpu + cost.backward.gpu;
}

/// Fills each chunk up to `limit`, but leaves a layer for each later one. The last has the rest.
std::vector<int> filled(std::span<const LayerCost* const> layers, int chunks, Seconds limit) {
  const int count = static_cast<int>(layers.size());
  std::vector<int> cuts{0};
  int next = 0;
  for (int to_fill = chunks; to_fill > 1; --to_fill) {
    Seconds taken = time_of(*layers[next++]);
    while (count - next >= to_fill && taken + time_of(*layers[next]) <= limit)
      taken += time_of(*layers[next++]);
    cuts.push_back(next);
  }
  cuts.push_back(count);
  return cuts;
}

/// The cuts whose slowest chunk is quickest, by bisection on its time.
std::vector<int> by_time(const ModelCost& model, int chunks) {
  constexpr int bisections = 24;
  const std::span<const LayerCost* const> layers = model.layers();
  Seconds too_little;
  Seconds enough = time_of(model.total());
  for (int round = 0; round < bisections; ++round) {
    const Seconds limit = (too_little + enough) / 2;
    Seconds rest;
    for (const LayerCost* layer : layers.subspan(filled(layers, chunks, limit)[chunks - 1]))
      rest += time_of(*layer);
    (rest <= limit ? enough : too_little) = limit;
  }
  return filled(layers, chunks, enough);
}

}  // namespace

std::vector<int> pipeline_cuts(const Job& job, const ModelCost& model) {
  const std::vector<const LayerCost*>& layers = model.layers();
  const double first = (*std::ranges::find_if(layers, is_block))->parameters;
  const bool alike = std::ranges::all_of(layers, [&](const LayerCost* layer) {
    return !is_block(layer) || layer->parameters == first;
  });
  const Training& training = job.training();
  const bool stated =
      training.first_stage_layers.has_value() || training.last_stage_layers.has_value();
  return alike || stated ? by_count(job, layers)
                         : by_time(model, job.layout.stages * job.layout.chunks);
}

}  // namespace stepsim::sim
