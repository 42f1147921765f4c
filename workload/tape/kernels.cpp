#include <algorithm>

#include "workload/tape/recording.hpp"

namespace stepsim::workload {
namespace {

bool is_fusable(const Operator& kernel) {
  return !kernel.waits_for_gpu &&
         (kernel.kind == OperatorKind::pointwise || kernel.kind == OperatorKind::strided ||
          kernel.kind == OperatorKind::reduction || kernel.kind == OperatorKind::batch_norm);
}

/// The step whose kernel writes what `access` reads.
int producer(const Recording& recording, const Access& access) {
  const int writer = recording.buffers[access.buffer].writer;
  return writer == none ? none : recording.steps[writer].merged_into;
}

/// Merges each step into the kernel that feeds it, unless a product has run between them.
void merge_chains(Recording& recording, std::span<const int> pass) {
  std::vector<int> open;
  for (const int index : pass) {
    Step& step = recording.steps[index];
    if (!is_fusable(step.kernel)) {
      open.clear();
      continue;
    }
    if (step.kernel.kind == OperatorKind::strided) step.kernel.kind = OperatorKind::pointwise;

    auto latest = open.end();
    for (const Access& access : recording.accesses_of(step)) {
      const auto found = std::ranges::find(open, producer(recording, access));
      if (found != open.end() && (latest == open.end() || found > latest)) latest = found;
    }
    Step* const chain = latest == open.end() ? nullptr : &recording.steps[*latest];
    // Two reductions run over different dimensions, or one needs the other's whole result.
    if (chain == nullptr || chain->runs_again != step.runs_again ||
        chain->kernel.count != step.kernel.count ||
        (chain->kernel.kind != OperatorKind::pointwise &&
         step.kernel.kind != OperatorKind::pointwise)) {
      open.push_back(index);
      continue;
    }
    step.merged_into = *latest;
    if (step.kernel.kind != OperatorKind::pointwise) {
      chain->kernel.kind = step.kernel.kind;
      chain->kernel.name = step.kernel.name;
    }
  }
}

void find_escaping_buffers(Recording& recording, bool compiled) {
  for (Buffer& buffer : recording.buffers) {
    buffer.escapes = !compiled || buffer.external || buffer.held || buffer.writer == none ||
                     !is_fusable(recording.steps[buffer.writer].kernel);
  }
  if (!compiled) return;

  for (const auto* pass : {&recording.forward, &recording.backward}) {
    for (const int index : *pass) {
      const Step& step = recording.steps[index];
      for (const Access& access : recording.accesses_of(step)) {
        recording.buffers[access.buffer].escapes |= producer(recording, access) != step.merged_into;
      }
    }
  }
  const int input_gradient =
      recording.input.requires_grad() ? recording.buffers[recording.input.gradient].value : none;
  for (const int result : {recording.output.buffer, input_gradient}) {
    if (result != none) recording.buffers[result].escapes = true;
  }
}

void add_up_traffic(Recording& recording, std::span<const int> pass) {
  for (const int index : pass) {
    const Step& step = recording.steps[index];
    double bytes = 0;
    for (const Access& access : recording.accesses_of(step)) {
      const bool reaches_memory = access.writes ? recording.buffers[access.buffer].escapes
                                                : producer(recording, access) != step.merged_into;
      if (reaches_memory) bytes += access.bytes;
    }
    recording.steps[step.merged_into].kernel.traffic += Bytes{bytes};
  }
}

/// A segment's steps are next to each other in either pass, so each list is allocated once.
void append(const Recording& recording, std::span<const int> pass,
            std::vector<Operator> Segment::*list, Layer& layer) {
  for (auto first = pass.begin(); first != pass.end();) {
    const int segment = recording.steps[*first].segment;
    const auto end = std::find_if(
        first, pass.end(), [&](int index) { return recording.steps[index].segment != segment; });
    std::vector<Operator>& kernels = layer.segments[segment].*list;
    for (const auto length = end - first; first != end; ++first) {
      const Step& step = recording.steps[*first];
      if (step.merged_into != *first || (list == &Segment::recompute && !step.runs_again)) continue;
      kernels.reserve(length);
      kernels.push_back(step.kernel);
    }
  }
}

}  // namespace

void emit_kernels(Recording& recording, bool compiled, Layer& layer) {
  if (compiled) {
    merge_chains(recording, recording.forward);
    merge_chains(recording, recording.backward);
    for (Step& step : recording.steps) step.kernel.dispatched = false;
    for (Segment& segment : layer.segments) segment.module_calls = 0;
  }
  find_escaping_buffers(recording, compiled);
  add_up_traffic(recording, recording.forward);
  add_up_traffic(recording, recording.backward);
  append(recording, recording.forward, &Segment::forward, layer);
  if (std::ranges::any_of(recording.steps, &Step::runs_again)) {
    append(recording, recording.forward, &Segment::recompute, layer);
  }
  append(recording, recording.backward, &Segment::backward, layer);
}

}  // namespace stepsim::workload
