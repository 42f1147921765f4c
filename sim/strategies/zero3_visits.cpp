#include "sim/strategies/zero3_visits.hpp"

#include <algorithm>
#include <limits>

#include "core/reversed.hpp"

namespace stepsim::sim {
namespace {

constexpr double persistence_threshold = 1e5;
constexpr double chunks_in_window = 4;

std::vector<Chunk> chunks_of(const LayerCost& layer, double limit) {
  std::vector<Chunk> chunks(1);
  for (const Cost& segment : layer.segments) {
    const bool gathered = segment.parameters > persistence_threshold;
    if (gathered && chunks.back().gathers > 0 &&
        chunks.back().parameters + segment.parameters > limit) {
      chunks.emplace_back();
    }
    Chunk& chunk = chunks.back();
    chunk += segment;
    if (gathered) {
      chunk.gathered_parameters += segment.parameters;
      chunk.gathered += segment.stored;
      chunk.gathers += 1;
    }
  }
  return chunks;
}

void mark_reuse(Zero3Trace& trace, double max_distance) {
  std::vector<double> next_use(trace.distinct_weights, -std::numeric_limits<double>::infinity());
  double visited = 0;
  for (Visit& visit : reversed(trace.visits)) {
    visit.keeps_weights = visited - next_use[visit.weights] < max_distance;
    visited += visit.chunk->parameters;
    next_use[visit.weights] = visited;
  }
}

}  // namespace

Zero3Trace zero3_trace(const Job& job, const ModelCost& model) {
  const Training& training = job.training();
  const double window = std::min(*training.max_live_parameters, *training.max_reuse_distance);
  Zero3Trace trace;
  for (const LayerCost& layer : model.distinct_layers()) {
    trace.chunks.push_back(chunks_of(layer, window / chunks_in_window));
    for (const Chunk& chunk : trace.chunks.back()) {
      trace.persistent_parameters +=
          (chunk.parameters - chunk.gathered_parameters) * layer.layer->repeat;
      trace.persistent += (chunk.stored - chunk.gathered) * layer.layer->repeat;
    }
  }
  // The head gathers a tied matrix again, unless the embedding's copy is kept through the pass.
  const double tied = job.workload.tied_parameters;
  if (tied > 0 && 2 * (model.total().parameters - tied) >= *training.max_reuse_distance) {
    Chunk& head = trace.chunks.back().back();
    head.gathered_parameters += tied;
    head.gathered += Bytes{tied * bytes_of(job.recipe.weights)};
    head.gathers += 1;
  }

  const auto chunks_in = [&](const LayerCost* layer) -> const std::vector<Chunk>& {
    return trace.chunks[layer - model.distinct_layers().data()];
  };
  const auto visit = [&](const LayerCost* layer, int first_weights, Phase phase, bool reference) {
    const int count = static_cast<int>(chunks_in(layer).size());
    const bool recomputed = phase == Phase::backward && layer->recompute.gpu > Seconds{};
    for (int i = 0; i < count; ++i) {
      const int index = phase == Phase::backward ? count - 1 - i : i;
      trace.visits.push_back({.chunk = &chunks_in(layer)[index],
                              .layer = layer,
                              .weights = first_weights + index,
                              .phase = phase,
                              .reference = reference,
                              .opens_layer = i == 0 && !recomputed,
                              .closes_layer = i == count - 1});
    }
    return count;
  };

  int weights = 0;
  trace.visits.reserve(3 * model.layers().size());
  if (job.has_reference_pass()) {
    for (const LayerCost* layer : model.layers())
      weights += visit(layer, weights, Phase::forward, true);
  }
  for (const LayerCost* layer : model.layers())
    weights += visit(layer, weights, Phase::forward, false);
  trace.distinct_weights = weights;
  for (const LayerCost* layer : reversed(model.layers())) {
    weights -= static_cast<int>(chunks_in(layer).size());
    if (layer->recompute.gpu > Seconds{}) visit(layer, weights, Phase::recompute, false);
    visit(layer, weights, Phase::backward, false);
  }
  mark_reuse(trace, *training.max_reuse_distance);
  return trace;
}

}  // namespace stepsim::sim
