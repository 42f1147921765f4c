#include "sim/strategies/zero3_visits.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/reversed.hpp"

namespace stepsim::sim {
namespace {

constexpr double persistence_threshold = 1e5;
constexpr double chunks_in_window = 4;
constexpr double settling_layers = 2;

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

struct LayerRun {
  const LayerCost* layer;
  const std::vector<Chunk>* chunks;
  int repeats;
};

/// Layers of many chunks are many tasks. Where each chunk fills a bucket of its own, all that are
/// further than the window from either end of their row run alike, and one stands for them.
void append_layers(std::vector<LayerRun>& runs, const Job& job, const LayerCost& layer,
                   const std::vector<Chunk>& chunks, bool fold) {
  const Training& training = job.training();
  const auto fills_bucket = [&](const Chunk& chunk) {
    return Bytes{2 * chunk.trainable * job.reduce_bytes()} > *training.bucket_size;
  };
  const int count = layer.layer->repeat;
  const double window = std::max(*training.max_live_parameters, *training.max_reuse_distance);
  const double margin = settling_layers + std::ceil(window / layer.parameters);
  if (!fold || chunks.size() == 1 || count <= 2 * margin + 1 ||
      !std::ranges::all_of(chunks, fills_bucket) ||
      training.offload.activations != OffloadTarget::none) {
    runs.insert(runs.end(), count, {&layer, &chunks, 1});
    return;
  }
  const int ends = static_cast<int>(margin);
  runs.insert(runs.end(), ends, {&layer, &chunks, 1});
  runs.push_back({&layer, &chunks, count - 2 * ends});
  runs.insert(runs.end(), ends, {&layer, &chunks, 1});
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

Zero3Trace zero3_trace(const Job& job, const ModelCost& model, bool fold_layers) {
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

  std::vector<LayerRun> runs;
  for (std::size_t index = 0; index < trace.chunks.size(); ++index) {
    append_layers(runs, job, model.distinct_layers()[index], trace.chunks[index], fold_layers);
  }
  const auto visit = [&](const LayerRun& run, int first_weights, Phase phase, bool reference) {
    const int count = static_cast<int>(run.chunks->size());
    const bool recomputed = phase == Phase::backward && run.layer->recompute.gpu > Seconds{};
    for (int i = 0; i < count; ++i) {
      const int index = phase == Phase::backward ? count - 1 - i : i;
      trace.visits.push_back({.chunk = &(*run.chunks)[index],
                              .layer = run.layer,
                              .weights = first_weights + index,
                              .repeats = run.repeats,
                              .phase = phase,
                              .reference = reference,
                              .opens_layer = i == 0 && !recomputed,
                              .closes_layer = i == count - 1});
    }
    return count;
  };

  int weights = 0;
  trace.visits.reserve(3 * runs.size());
  if (job.has_reference_pass()) {
    for (const LayerRun& run : runs) weights += visit(run, weights, Phase::forward, true);
  }
  for (const LayerRun& run : runs) weights += visit(run, weights, Phase::forward, false);
  trace.distinct_weights = weights;
  for (const LayerRun& run : reversed(runs)) {
    weights -= static_cast<int>(run.chunks->size());
    if (run.layer->recompute.gpu > Seconds{}) visit(run, weights, Phase::recompute, false);
    visit(run, weights, Phase::backward, false);
  }
  mark_reuse(trace, *training.max_reuse_distance);
  return trace;
}

}  // namespace stepsim::sim
