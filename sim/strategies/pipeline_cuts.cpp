#include "sim/strategies/pipeline_cuts.hpp"

#include <algorithm>

namespace stepsim::sim {
namespace {

bool is_block(const LayerCost* layer) { return layer->layer->role == workload::LayerRole::block; }

std::vector<int> blocks_by_stage(const Job& job, int blocks) {
  const Training& training = job.training();
  const int last = job.layout.stages - 1;
  std::vector<int> counts(last + 1);
  std::vector<int> open;  // In the order in which they take a block that is left over.
  for (int stage = 1; stage < last; ++stage) open.push_back(stage);
  for (const auto& [stage, stated] :
       {std::pair{0, training.first_stage_layers}, std::pair{last, training.last_stage_layers}}) {
    blocks -= counts[stage] = stated.value_or(0);
    if (!stated.has_value()) open.push_back(stage);
  }
  for (int block = 0; block < blocks; ++block) ++counts[open[block % open.size()]];
  return counts;
}

std::vector<int> by_count(const Job& job, const std::vector<const LayerCost*>& layers) {
  const Layout& layout = job.layout;
  const std::vector<int> counts =
      blocks_by_stage(job, static_cast<int>(std::ranges::count_if(layers, is_block)));
  std::vector<int> cuts{0};
  auto next = std::ranges::find_if(layers, is_block);
  for (int local = 0; local < layout.chunks; ++local) {
    for (int stage = 0; stage < layout.stages; ++stage) {
      // The chunks with the embedding and the head are the smaller ones.
      const int place = stage == 0 ? layout.chunks - 1 - local : local;
      int blocks = counts[stage] / layout.chunks + (place < counts[stage] % layout.chunks ? 1 : 0);
      while (blocks > 0) blocks -= is_block(*next++) ? 1 : 0;
      cuts.push_back(static_cast<int>(next - layers.begin()));
    }
  }
  cuts.back() = static_cast<int>(layers.size());
  return cuts;
}

Seconds time_of(const Cost& cost) {
  return cost.forward.gpu + cost.recompute.gpu + cost.backward.gpu;
}

std::vector<int> by_time(const ModelCost& model, int chunks) {
  const std::vector<const LayerCost*>& layers = model.layers();
  const int count = static_cast<int>(layers.size());
  std::vector<int> cuts{0};
  Seconds left = time_of(model.total());
  int next = 0;
  for (int to_fill = chunks; to_fill > 1; --to_fill) {
    const Seconds even = left / to_fill;
    Seconds taken = time_of(*layers[next++]);
    while (count - next >= to_fill && taken + time_of(*layers[next]) / 2 < even)
      taken += time_of(*layers[next++]);
    left -= taken;
    cuts.push_back(next);
  }
  cuts.push_back(count);
  return cuts;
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
