#pragma once

#include <optional>
#include <span>
#include <vector>

#include "workload/recipe.hpp"
#include "workload/tape/tensor.hpp"
#include "workload/workload.hpp"

namespace stepsim::workload {

/// One allocation.
struct Buffer {
  double bytes = 0;
  double copies = 1;       ///< Turns of a loop, each of which saves its own for backward.
  bool external = false;   ///< Not the layer's to count: a weight, its gradient, the batch.
  bool held = false;       ///< Kept until backward even if backward doesn't read it.
  bool cached = false;     ///< In autocast's cache of weight casts.
  bool of_weight = false;  ///< Stands for a weight's gradient.
  int value = none;        ///< Of a gradient: the buffer that holds what has arrived so far.
  int writer = none;       ///< The step.
  bool escapes = false;    ///< Leaves the kernel that makes it.
  bool saved = false;      ///< Made by forward and read by backward.
};

struct Access {
  int buffer = none;
  bool writes = false;
  double bytes = 0;
};

/// A kernel and the buffers that it touches or, with `delivers_to`, a gradient being handed on.
struct Step {
  Operator kernel;
  int first_access = 0;
  int end_access = 0;
  int segment = 0;
  int node = none;  ///< In backward, the autograd node that runs it.
  int delivers_to = none;
  int merged_into = none;  ///< The step whose kernel does its work: itself, unless compiled.
  bool in_place = false;
  bool attention_core = false;
  bool runs_again = false;
};

/// The backward of one operator: the steps [first_step, end_step), run if `gradient` arrives.
struct Node {
  int gradient = none;
  int first_step = 0;
  int end_step = 0;
};

/// One layer as kernels over buffers. What is saved for backward, what is live and what is moved
/// all follow from who writes and reads each buffer.
struct Recording {
  std::vector<Buffer> buffers;
  std::vector<Access> accesses;
  std::vector<Step> steps;
  std::vector<Node> nodes;
  std::vector<int> forward;   ///< Steps, in the order in which they run.
  std::vector<int> backward;  ///< Filled by `unwind`.
  Tensor input;
  Tensor output;

  [[nodiscard]] std::span<Access> accesses_of(const Step& step) {
    return {accesses.data() + step.first_access, accesses.data() + step.end_access};
  }
};

/// Runs the nodes in reverse, as autograd does, adding up the gradients of a tensor used twice.
void unwind(Recording& recording);

/// Marks the forward steps that a checkpoint runs again.
void choose_recomputed(Recording& recording, Recompute policy);

/// Appends the kernels to `layer`'s segments. Under torch.compile a chain of pointwise and
/// reduction steps is one kernel, and what only the chain reads never reaches memory.
void emit_kernels(Recording& recording, bool compiled, Layer& layer);

/// Sets `layer`'s sizes, after `emit_kernels`. A buffer lives from its write to its last read;
/// Python variables that outlive their last use are left out, but for the layer's input.
void measure_memory(Recording& recording, std::optional<Recompute> checkpoint, Layer& layer);

}  // namespace stepsim::workload
