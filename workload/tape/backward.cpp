#include <algorithm>

#include "workload/tape/recording.hpp"

namespace stepsim::workload {
namespace {

/// Hands a gradient to its tensor. True where one was there already, so that `step` is now an add.
bool deliver(Recording& recording, int index) {
  Step& step = recording.steps[index];
  const Access arriving = recording.accesses[step.first_access];
  const Buffer target = recording.buffers[step.delivers_to];
  if (target.value == none) {
    recording.buffers[step.delivers_to].value = arriving.buffer;
    recording.buffers[arriving.buffer].external |= target.of_weight;
    return false;
  }

  const int sum = static_cast<int>(recording.buffers.size());
  recording.buffers.push_back({.bytes = recording.buffers[arriving.buffer].bytes,
                               .external = recording.buffers[target.value].external,
                               .writer = index});
  recording.buffers[step.delivers_to].value = sum;
  step.first_access = static_cast<int>(recording.accesses.size());
  step.end_access = step.first_access + 3;
  step.in_place = true;
  recording.accesses.insert(
      recording.accesses.end(),
      {arriving, {target.value, false, arriving.bytes}, {sum, true, arriving.bytes}});
  return true;
}

bool writes_saved(Recording& recording, const Step& step) {
  return std::ranges::any_of(recording.accesses_of(step), [&](const Access& access) {
    return access.writes && recording.buffers[access.buffer].saved;
  });
}

/// torchtitan keeps what fused attention and the first, third, ... product give.
void keep_costly_results(Recording& recording) {
  int products = 0;
  for (const int index : recording.forward) {
    Step& step = recording.steps[index];
    const bool product = step.kernel.kind == OperatorKind::gemm && !step.attention_core;
    if (step.kernel.kind != OperatorKind::attention && !(product && ++products % 2 == 1)) continue;
    step.runs_again = false;
    for (const Access& access : recording.accesses_of(step)) {
      recording.buffers[access.buffer].held |= access.writes;
    }
  }
}

}  // namespace

void unwind(Recording& recording) {
  for (std::size_t left = recording.nodes.size(); left > 0; --left) {
    const Node& node = recording.nodes[left - 1];
    if (recording.buffers[node.gradient].value == none) continue;
    for (int index = node.first_step; index < node.end_step; ++index) {
      const bool delivery = recording.steps[index].delivers_to != none;
      for (Access& access : recording.accesses_of(recording.steps[index])) {
        Buffer& buffer = recording.buffers[access.buffer];
        if (buffer.value != none) {
          access.buffer = buffer.value;
        } else if (buffer.writer != none && recording.steps[buffer.writer].node == none) {
          buffer.saved = true;
        }
      }
      if (!delivery || deliver(recording, index)) recording.backward.push_back(index);
    }
  }
}

void choose_recomputed(Recording& recording, Recompute policy) {
  bool needed = policy == Recompute::whole;
  for (std::size_t left = recording.forward.size(); left > 0; --left) {
    Step& step = recording.steps[recording.forward[left - 1]];
    needed = needed || writes_saved(recording, step);
    step.runs_again = policy == Recompute::attention_core ? step.attention_core : needed;
  }
  if (policy == Recompute::cheap_operators) keep_costly_results(recording);
}

}  // namespace stepsim::workload
