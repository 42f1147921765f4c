#include <algorithm>
#include <array>

#include "sim/picture/readings.hpp"
#include "sim/step/memory.hpp"

namespace stepsim::sim {
namespace {

/// What a rank holds beyond its Holdings, by Held.
using Taken = std::array<Bytes, 3>;

/// The same parts as MemoryUse has at the peak.
MemoryLevel level_at(Seconds time, const Rank& rank, const Taken& taken) {
  const auto of = [&](Held kind) { return std::max(Bytes{}, taken[static_cast<int>(kind)]); };
  MemoryLevel level{.time = time,
                    .weights = rank.holdings.weights,
                    .optimizer = rank.holdings.optimizer,
                    .gradients = rank.holdings.gradients + of(Held::gradients),
                    .activations = of(Held::activations)};
  level.buffers = resident_memory(rank) + taken[0] + taken[1] + taken[2] - level.total();
  return level;
}

const Rank& rank_with_least_to_spare(const Step& step, const Timeline& timeline) {
  return *std::ranges::min_element(step.ranks(), {}, [&](const Rank& rank) {
    const MemoryUse use = gpu_memory_use(rank, timeline);
    return (use.capacity - use.allocated).value();
  });
}

}  // namespace

std::vector<MemoryLevel> memory_over_time(const Step& step, const Timeline& timeline) {
  const Rank& rank = rank_with_least_to_spare(step, timeline);
  Taken taken{};
  std::vector<MemoryLevel> levels{level_at({}, rank, taken)};
  for (const TraceLog::Change& change : step.log()->changes(&rank - step.ranks().data())) {
    const TaskRun& task = timeline.tasks.at(change.task);
    const auto time_at = [&](Seconds offset) {
      const double done = change.task_time > Seconds{} ? offset / change.task_time : 0;
      return task.start + std::min(done, 1.0) * (task.end - task.start);
    };
    const Seconds start = time_at(change.offset);
    const Seconds end = time_at(change.offset + change.run.gpu);
    Bytes& held = taken.at(static_cast<std::size_t>(change.kind));
    const Bytes before = held;

    levels.push_back(level_at(start, rank, taken));
    // A forward pass is fullest as it ends, and a backward pass as it starts.
    held = before + change.run.peak;
    levels.push_back(level_at(change.run.growth < Bytes{} ? start : end, rank, taken));
    held = before + change.run.growth;
    levels.push_back(level_at(end, rank, taken));
  }
  levels.push_back(level_at(timeline.tasks[timeline.last].end, rank, taken));
  return levels;
}

}  // namespace stepsim::sim
