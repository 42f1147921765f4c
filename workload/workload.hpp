#pragma once

#include <string_view>
#include <vector>

#include "core/result.hpp"
#include "core/units.hpp"

namespace stepsim::workload {

/// `half` is fp16 or bf16: they cost the same wherever both exist.
enum class DType : char { fp32, half, fp8, int8, int4, boolean, int64 };

[[nodiscard]] constexpr double bytes_of(DType type) {
  switch (type) {
    case DType::fp32:
      return 4;
    case DType::half:
      return 2;
    case DType::int4:
      return 0.5;
    case DType::int64:
      return 8;
    default:
      return 1;
  }
}

enum class OperatorKind : char {
  gemm,         ///< `batch` products of m x k by k x n.
  attention,    ///< A fused kernel: `batch` heads of size k, m queries, n keys.
  convolution,  ///< As an implicit product: m outputs, n filters, k inputs to each; `batch` groups.
  depthwise,    ///< A convolution with one filter a channel; shaped like `convolution`.
  pointwise,    ///< Contiguous and of one type, so vectorised.
  strided,      ///< Pointwise with broadcasting, transposes, gathers or mixed types.
  reduction,    ///< Norms, softmax, sums, pooling.
  batch_norm,
  dequantize,
  exchange,  ///< A collective of `m` bytes among the GPUs that split the layer.
};

/// The groups of GPUs that split a layer. Experts may be cut among fewer than its other matrices.
enum class Axis : char { tensor, context, expert, expert_tensor };

/// The product or attention of its segment that an exchange runs beside.
enum class Beside : char { nothing, previous, next };

struct Exchange {
  CollectiveOp op = CollectiveOp::all_reduce;
  Axis axis = Axis::tensor;
  Beside beside = Beside::nothing;
  bool in_turns = false;  ///< One needs the other's result, so they overlap a GPU's part at a time.
};

/// One kernel on the GPU.
struct Operator {
  std::string_view name;  ///< As the PyTorch profiler has it: "mm", "native_layer_norm".
  OperatorKind kind = OperatorKind::pointwise;
  DType type = DType::fp32;    ///< Of its arithmetic.
  bool dispatched = true;      ///< False where a library or compiled code launches it, not PyTorch.
  bool waits_for_gpu = false;  ///< The host reads its result before going on.
  bool triton = false;         ///< Its launcher is Python, and as slow as a library's call.
  Exchange exchange;
  double count = 1;     ///< Times in a row, as in a loop over experts.
  double launches = 1;  ///< That the library makes for one run, on streams side by side.
  double m = 0;
  double n = 0;
  double k = 0;
  double batch = 1;
  Flops flops;    ///< Executed by one run: causal attention counts half.
  Bytes traffic;  ///< Read and written by one run.
};

/// A module that holds weights (a Linear, a norm, an embedding, one LoRA matrix) and the weightless
/// operators that follow it. Hooks fire, and gradients become ready, only between segments.
struct Segment {
  std::string_view name;  ///< "q_proj"
  double parameters = 0;  ///< Its own: zero for a head that is tied to the embedding.
  int tensors = 0;        ///< Weight and bias are two.
  Bytes stored;           ///< Of `parameters` as the model holds them, quantization included.
  bool trainable = false;
  bool of_experts = false;
  bool accumulates = false;  ///< Its backward adds to the sum of the passes by itself.
  int module_calls = 0;  ///< nn.Module calls that begin here, containers and activations included.
  std::vector<Operator> forward;
  std::vector<Operator> recompute;  ///< What checkpointing runs again before the layer's backward.
  std::vector<Operator> backward;
};

/// `block`: the repeated unit that is checkpointed, wrapped by FSDP and kept whole by device_map.
enum class LayerRole { stem, block, head };

/// All sizes are for one micro-batch. They leave out weights and the weights' gradients.
///
/// A tensor between two layers belongs to the second: `kept` and `forward_peak` count the layer's
/// input, and `kept` never counts its output.
struct Layer {
  std::string_view name;
  LayerRole role = LayerRole::block;
  int repeat = 1;  ///< Equal layers in a row.
  std::vector<Segment> segments;

  Bytes kept;           ///< From the end of its forward until its backward.
  Bytes forward_peak;   ///< The most that forward holds, above what was held before it.
  Bytes backward_peak;  ///< The most that recomputation and backward hold, above `kept`.
  Bytes output;  ///< Handed to the next layer. Of the head: what the model returns, logits too.
  Bytes
      cached;  ///< Weight casts outside `kept` that autocast holds until the model's forward ends.
};

/// One pass of a model over one micro-batch, in the order of forward.
struct Workload {
  std::vector<Layer> layers;
  ModelSize size;
  double tied_parameters = 0;  ///< Of the embedding, where the head uses it again.
  double width = 0;            ///< The hidden size, from which DeepSpeed's "auto" values follow.
  /// What the degrees of model parallelism must divide. Zero where the model has none.
  int heads = 0;
  int key_value_heads = 0;
  int experts = 0;
  Bytes input;  ///< The batch, as copied to the GPU.
};

}  // namespace stepsim::workload
