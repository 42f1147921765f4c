#include "workload/captured/kernels.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/reversed.hpp"
#include "workload/captured/operators.hpp"
#include "workload/nn/product.hpp"

namespace stepsim::workload {
namespace {

/// Past this many indices CUDA sorts them and sums by segment, in a dozen small kernels.
constexpr double unsorted_indices = 3072;

/// Also of vectors, and of groups of rows that each have their own matrix.
Operator product_kernel(Scope& scope, const captured::Call& call, std::size_t first) {
  const int left = call.inputs[first];
  const int right = call.inputs[first + 1];
  const double n = scope.recorded(right).shape.size() > 1 ? scope.size(right, -1) : 1;
  const Operator kernel = gemm(call.name, scope.get(left).type, scope.size(left, -2), n,
                               scope.size(left, -1), scope.size(left, -3));
  return kernel.flops > Flops{} ? kernel : Operator{.name = call.name};
}

OperatorKind kind_of(Work work, std::span<const Tensor> reads, const Shape& result) {
  switch (work) {
    case Work::pointwise:
    case Work::fill:
    case Work::loss_backward:
    case Work::slice_backward:
    case Work::table_backward: {
      const bool vectorised = std::ranges::all_of(reads, [&](const Tensor& tensor) {
        return tensor.elements() <= 1 ||
               (tensor.contiguous && tensor.elements() == result.elements() &&
                (tensor.type == result.type || tensor.type == DType::boolean));
      });
      return vectorised ? OperatorKind::pointwise : OperatorKind::strided;
    }
    case Work::batch_norm:
      return OperatorKind::batch_norm;
    case Work::reduction:
    case Work::bag:
    case Work::pick:
    case Work::softmax_backward:
    case Work::norm_backward:
    case Work::shape_backward:
      return OperatorKind::reduction;
    default:
      return OperatorKind::strided;
  }
}

/// Narrows `reads` to what the first kernel touches. What backward has only for its shape is
/// still saved, so it stays with no elements.
void narrow_reads(Scope& scope, const captured::Call& call, Work work, const Shape& result,
                  std::vector<Tensor>& reads) {
  const auto narrow = [&](std::size_t place, double elements) {
    if (place < reads.size()) reads[place] = reads[place].resized(elements, 1);
  };
  const double second = reads.size() > 1 ? reads[1].elements() : 0;
  switch (work) {
    case Work::allocation:
    case Work::fill:
    case Work::slice_backward:
    case Work::table_backward:
      return reads.clear();
    case Work::gather:
      return narrow(0, result.elements());
    case Work::bag:
      return narrow(0, reads.empty() ? 0 : second * scope.size(call.inputs[0], -1));
    case Work::pick:
      return narrow(0, second);
    case Work::shape_backward:
      return narrow(1, 0);
    case Work::loss_backward:
      return reads.resize(std::min<std::size_t>(reads.size(), 1));
    default:
      if (call.name == "copy_" || (work == Work::scatter && call.name.ends_with('_'))) narrow(0, 0);
  }
}

/// What the library launches after the first kernel.
void finish_call(Scope& scope, const captured::Call& call, Work work) {
  Tape& tape = scope.tape();
  if (call.inputs.empty() || call.outputs.empty()) return;
  const Tensor grad = scope.get(call.inputs[0]);
  if (work == Work::slice_backward) {
    tape.strided("copy_", {grad}, grad);
    tape.in_place();
  } else if (work == Work::table_backward && call.inputs.size() > 1) {
    const Tensor indices = scope.get(call.inputs[1]);
    if (indices.elements() > unsorted_indices) {
      tape.run(
          {.name = "radix_sort", .kind = OperatorKind::reduction, .dispatched = false, .count = 12},
          {}, indices);
    }
    const double rows = indices.elements() * scope.size(call.outputs[0], -1);
    tape.reduce("embedding_backward_feature", {grad, indices}, {rows, 1, grad.type});
    tape.in_place();
  } else if (work == Work::norm_backward && call.inputs.size() > 1 && call.outputs.size() > 1) {
    tape.reduce(call.name, {grad, scope.get(call.inputs[1])}, scope.get(call.outputs.back()));
  } else {
    return;
  }
  tape.launched_by_library();
}

/// The calls of backward whose results reach a gradient that is wanted.
std::vector<const captured::Call*> needed_calls(Scope& scope, const captured::Operator& recorded) {
  const auto is_wanted = [&](const captured::Gradient& gradient) {
    return scope.get(gradient.of).requires_grad();
  };
  const bool all = std::ranges::all_of(recorded.passes, is_wanted);
  std::vector<int> wanted;
  for (const captured::Gradient& gradient : recorded.passes) {
    if (is_wanted(gradient)) wanted.push_back(scope.recorded(gradient.tensor).storage);
  }
  std::vector<const captured::Call*> calls;
  for (const captured::Call& call : reversed(recorded.backward)) {
    const bool needed = all || std::ranges::any_of(call.outputs, [&](int output) {
                          return std::ranges::count(wanted, scope.recorded(output).storage) > 0;
                        });
    if (!needed) continue;
    calls.push_back(&call);
    for (const int input : call.inputs) wanted.push_back(scope.recorded(input).storage);
  }
  std::ranges::reverse(calls);
  return calls;
}

/// Autograd casts a gradient to its tensor's type, which the recipe may have changed.
bool is_cast_of_result(const Scope& scope, const captured::Operator& recorded,
                       const captured::Call& call) {
  return call.name == "_to_copy" && call.inputs.size() == 1 && call.outputs.size() == 1 &&
         std::ranges::any_of(recorded.passes, [&](const captured::Gradient& gradient) {
           return scope.recorded(gradient.tensor).storage ==
                  scope.recorded(call.outputs[0]).storage;
         });
}

}  // namespace

Tensor run_reading(Tape& tape, const Operator& kernel, std::span<const Tensor> reads,
                   const Shape& result) {
  const Tensor written = tape.run(kernel, {}, result);
  for (const Tensor& tensor : reads) tape.also_reads(tensor);
  return written;
}

Operator costed_kernel(std::string_view name, double flops, DType result) {
  const DType type = result == DType::half ? DType::half : DType::fp32;
  if (flops == 0) return {.name = name, .kind = OperatorKind::reduction, .type = type};
  const double side = 32 * std::ceil(std::cbrt(flops / 2) / 32);
  Operator kernel = gemm(name, type, side, side, side);
  kernel.flops = Flops{flops};
  return kernel;
}

double run_call(Scope& scope, const captured::Call& call) {
  Tape& tape = scope.tape();
  const OperatorTraits traits = traits_of(call);
  const Work work = traits.work;
  const auto result_at = [&](int place) {
    return work == Work::cast ? scope.shape(scope.recorded(place))
                              : scope.result(call, place, traits.keeps_type);
  };
  const auto is_input = [&](int place) {
    return std::ranges::any_of(call.inputs, [&](int input) {
      return scope.recorded(input).storage == scope.recorded(place).storage;
    });
  };
  const bool in_place = !call.outputs.empty() && is_input(call.outputs[0]);
  Shape result{1, 1, DType::fp32};
  if (!call.outputs.empty())
    result = in_place ? Shape{scope.get(call.outputs[0])} : result_at(call.outputs[0]);

  std::vector<Tensor> reads;
  reads.reserve(call.inputs.size() + 1);
  for (const int input : call.inputs) reads.push_back(scope.get(input));
  if (work == Work::scatter && in_place) result.rows = reads.back().elements();
  if (work == Work::softmax_backward && reads.size() == 2) {
    // On CUDA it starts with `grad * output` as a kernel and a tensor of its own.
    reads[0] = tape.pointwise("mul", {reads[0], reads[1]}, reads[1]);
    tape.launched_by_library();
  }
  narrow_reads(scope, call, work, result, reads);

  Operator kernel{.name = call.name, .kind = kind_of(work, reads, result), .type = result.type};
  if (work == Work::product && reads.size() >= 2) kernel = product_kernel(scope, call, 0);
  if (work == Work::product_to && reads.size() >= 3) kernel = product_kernel(scope, call, 1);
  if (work == Work::fused)
    kernel = costed_kernel(call.name, scope.argument(call, "flops", 0), result.type);
  kernel.waits_for_gpu = traits.waits;
  kernel.count = work == Work::allocation || result.elements() == 0 ? 0 : 1;

  std::vector<Shape> others;
  for (std::size_t i = 1; i < call.outputs.size(); ++i)
    others.push_back(result_at(call.outputs[i]));
  const Tensor written = run_reading(tape, kernel, reads, result);
  if (in_place) tape.in_place();
  // A write to a part leaves the storage as it was: where it was made, and as large.
  if (!call.outputs.empty() &&
      (!in_place || result.elements() >= scope.whole(call.outputs[0]).elements())) {
    scope.set_storage(call.outputs[0], written);
  }
  for (std::size_t i = 0; i < others.size(); ++i) {
    if (!is_input(call.outputs[i + 1]))
      scope.set_storage(call.outputs[i + 1], tape.also_writes(others[i]));
  }
  finish_call(scope, call, work);
  return kernel.flops.value();
}

void derive_recorded(Scope& scope, const captured::Operator& recorded) {
  const auto tracked = std::ranges::find_if(recorded.passes, [&](const captured::Gradient& each) {
    return scope.get(each.of).requires_grad();
  });
  if (recorded.receives.empty() || tracked == recorded.passes.end()) return;

  Tape& tape = scope.tape();
  const int first = recorded.receives.front().of;
  const Tensor result = tape.derive(scope.get(first), {scope.get(tracked->of)}, [&](Tensor grad) {
    for (const captured::Gradient& arriving : recorded.receives) {
      if (arriving.of != first) {
        const Tensor other = tape.requiring_grad(scope.get(arriving.of));
        scope.set_gradient(arriving.of, other);
        grad = Tape::gradient_of(other);
      }
      scope.set_storage(arriving.tensor, grad);
    }
    for (const captured::Call* call : needed_calls(scope, recorded)) {
      if (is_cast_of_result(scope, recorded, *call)) {
        scope.set_storage(call->outputs[0], scope.whole(call->inputs[0]));
      } else {
        run_call(scope, *call);
      }
    }
    for (const captured::Gradient& leaving : recorded.passes) {
      const Tensor input = scope.get(leaving.of);
      if (!input.requires_grad()) continue;
      const Tensor gradient = scope.get(leaving.tensor);
      tape.pass_back(input.resized(gradient.rows, 1), gradient);
    }
  });
  scope.set_gradient(first, result);
}

}  // namespace stepsim::workload
