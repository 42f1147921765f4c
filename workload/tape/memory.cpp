#include <algorithm>

#include "workload/tape/recording.hpp"

namespace stepsim::workload {
namespace {

/// Places in a sequence of steps, both included. What was there before it is born at `none`.
struct Lifetime {
  int born = none;
  int dies = none;
};

double size_of(const Buffer& buffer) {
  if (buffer.external || !buffer.escapes) return 0;
  return buffer.saved ? buffer.bytes * buffer.copies : buffer.bytes;
}

std::vector<Lifetime> lifetimes_in(Recording& recording, std::span<const int> order) {
  std::vector<Lifetime> lifetimes(recording.buffers.size());
  const int length = static_cast<int>(order.size());
  int node_begin = 0;
  int node_end = 0;
  for (int place = 0; place < length; ++place) {
    const Step& step = recording.steps[order[place]];
    if (place == node_end) {
      node_begin = node_end++;
      while (step.node != none && node_end < length &&
             recording.steps[order[node_end]].node == step.node) {
        ++node_end;
      }
    }
    for (const Access& access : recording.accesses_of(step)) {
      Lifetime& lifetime = lifetimes[access.buffer];
      if (access.writes) lifetime.born = step.in_place ? place + 1 : place;
      // An autograd node holds what it was given until all of its kernels are launched.
      lifetime.dies = lifetime.born < node_begin && !step.in_place ? node_end - 1 : place;
    }
  }
  return lifetimes;
}

double peak_of(const Recording& recording, const std::vector<Lifetime>& lifetimes, int length) {
  std::vector<double> changes(length + 2);
  for (std::size_t buffer = 0; buffer < lifetimes.size(); ++buffer) {
    const auto [born, dies] = lifetimes[buffer];
    if (dies == none || dies < born) continue;
    const double size = size_of(recording.buffers[buffer]);
    changes[std::max(born, 0)] += size;
    changes[dies + 1] -= size;
  }
  double live = 0;
  double peak = 0;
  for (const double change : changes) peak = std::max(peak, live += change);
  return peak;
}

/// Backward, with the recomputed steps where it first needs one of their results.
std::vector<int> backward_with_recomputation(Recording& recording) {
  const auto needs_recomputation = [&](int index) {
    return std::ranges::any_of(recording.accesses_of(recording.steps[index]),
                               [&](const Access& access) {
                                 const int writer = recording.buffers[access.buffer].writer;
                                 return writer != none && recording.steps[writer].runs_again;
                               });
  };
  const auto first = std::ranges::find_if(recording.backward, needs_recomputation);
  std::vector<int> order;
  order.reserve(recording.forward.size() + recording.backward.size());
  order.assign(recording.backward.begin(), first);
  for (const int index : recording.forward) {
    if (recording.steps[index].runs_again) order.push_back(index);
  }
  order.insert(order.end(), first, recording.backward.end());
  return order;
}

}  // namespace

void measure_memory(Recording& recording, std::optional<Recompute> checkpoint, Layer& layer) {
  const Tensor& input = recording.input;
  const Tensor& output = recording.output;
  const auto gradient_of = [&](const Tensor& tensor) {
    return tensor.requires_grad() ? recording.buffers[tensor.gradient].value : none;
  };
  const auto hold = [](std::vector<Lifetime>& lifetimes, int buffer, int until) {
    if (buffer != none) lifetimes[buffer].dies = until;
  };

  const std::vector<int> order =
      checkpoint ? backward_with_recomputation(recording) : recording.backward;
  const int backward_end = static_cast<int>(order.size());
  std::vector<Lifetime> backward = lifetimes_in(recording, order);
  hold(backward, gradient_of(input), backward_end);
  if (checkpoint == Recompute::whole) {
    // The reentrant checkpoint is one autograd node around a backward of its own.
    for (const int buffer : {input.buffer, output.buffer, gradient_of(output)}) {
      hold(backward, buffer, backward_end);
    }
  }

  const int forward_end = static_cast<int>(recording.forward.size());
  std::vector<Lifetime> forward = lifetimes_in(recording, recording.forward);
  for (int index = 0; index < static_cast<int>(recording.buffers.size()); ++index) {
    const Buffer& buffer = recording.buffers[index];
    if (buffer.held) backward[index].dies = std::max(backward[index].dies, 0);
    const bool from_forward = index == input.buffer || forward[index].born != none;
    const bool kept = from_forward && backward[index].born == none && backward[index].dies != none;
    if (kept && index != output.buffer) layer.kept += Bytes{size_of(buffer)};
    if (!kept && buffer.cached) layer.cached += Bytes{buffer.bytes * buffer.copies};
    if (kept || index == input.buffer || index == output.buffer) hold(forward, index, forward_end);
  }

  layer.output = Bytes{output.bytes()};
  layer.forward_peak = Bytes{peak_of(recording, forward, forward_end)};
  layer.backward_peak =
      std::max(Bytes{peak_of(recording, backward, backward_end)} - layer.kept, Bytes{});
}

}  // namespace stepsim::workload
