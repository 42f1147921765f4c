// The half of Tape that deals in tensors, kernels and derivatives.
#include "workload/tape/tape.hpp"

namespace stepsim::workload {

int Tape::add_buffer(const Buffer& buffer) {
  recording_.buffers.push_back(buffer);
  return static_cast<int>(recording_.buffers.size()) - 1;
}

Tensor Tape::constant(const Shape& shape) { return {shape, add_buffer({.external = true})}; }

Tensor Tape::requiring_grad(Tensor tensor) {
  tensor.gradient = add_buffer({.external = true});
  return tensor;
}

Tensor Tape::borrow(const Shape& shape, bool requires_grad) {
  const Tensor tensor = requires_grad ? requiring_grad(constant(shape)) : constant(shape);
  lend(tensor);
  return tensor;
}

void Tape::lend(const Tensor& tensor) {
  if (!tensor.requires_grad()) return;
  const int left = add_buffer({.external = true});
  recording_.buffers[tensor.gradient].value = left;
}

void Tape::remember_cast(const Tensor& source, const Tensor& result) {
  if (source.requires_grad() && recording_.buffers[source.gradient].of_weight) {
    recording_.buffers[result.buffer].cached = recipe_.autocast && !fusion_.compiled;
  } else if (fusion_.compiled && source.contiguous && !recording_.buffers[source.buffer].external) {
    cast_source_ = source;
    cast_result_ = result;
  }
}

Tensor Tape::earlier_cast(const Tensor& source, DType type) const {
  const bool same = source.buffer == cast_source_.buffer && Shape{source} == Shape{cast_source_};
  return same && cast_result_.type == type ? cast_result_ : Tensor{};
}

Step& Tape::add_step(const Operator& kernel, Tensors reads) {
  const int first_access = static_cast<int>(recording_.accesses.size());
  for (const Tensor& tensor : reads) {
    if (tensor.exists()) {
      recording_.accesses.push_back({tensor.buffer, false, group() * tensor.bytes()});
    }
  }
  recording_.steps.push_back({.kernel = kernel,
                              .first_access = first_access,
                              .end_access = static_cast<int>(recording_.accesses.size()),
                              .segment = static_cast<int>(layer_.segments.size()) - 1,
                              .node = node_,
                              .merged_into = static_cast<int>(recording_.steps.size()),
                              .attention_core = in_attention_core_});
  Step& step = recording_.steps.back();
  step.kernel.count *= loop_.grouped ? 1 : loop_.turns;
  if (loop_.grouped && !fusion_.grouped_products && kernel.kind == OperatorKind::gemm)
    step.kernel.launches = loop_.turns;
  step.kernel.batch *= group();
  step.kernel.flops *= group();
  return step;
}

Tensor Tape::run(const Operator& kernel, Tensors reads, const Shape& result) {
  if (node_ == none) recording_.forward.push_back(static_cast<int>(recording_.steps.size()));
  add_step(kernel, reads);
  return also_writes(result);
}

void Tape::also_reads(const Tensor& tensor) {
  recording_.accesses.push_back({tensor.buffer, false, group() * tensor.bytes()});
  ++recording_.steps.back().end_access;
}

Tensor Tape::also_writes(const Shape& result) {
  const double bytes = group() * result.bytes();
  const int buffer = add_buffer({.bytes = bytes,
                                 .copies = loop_.saves_each && !loop_.grouped ? loop_.turns : 1,
                                 .writer = static_cast<int>(recording_.steps.size()) - 1});
  recording_.accesses.push_back({buffer, true, bytes});
  ++recording_.steps.back().end_access;
  return {result, buffer};
}

void Tape::also_allocates(const Shape& scratch) {
  also_writes(scratch);
  recording_.accesses.back().bytes = 0;
}

Tensor Tape::pointwise(std::string_view name, Tensors reads, const Shape& result) {
  const bool vectorised = std::ranges::all_of(reads, [&](const Tensor& tensor) {
    return !tensor.exists() || (tensor.contiguous && tensor.elements() == result.elements() &&
                                (tensor.type == result.type || tensor.type == DType::boolean));
  });
  const OperatorKind kind = vectorised ? OperatorKind::pointwise : OperatorKind::strided;
  return run({.name = name, .kind = kind, .type = result.type}, reads, result);
}

Tensor Tape::strided(std::string_view name, Tensors reads, const Shape& result) {
  return run({.name = name, .kind = OperatorKind::strided, .type = result.type}, reads, result);
}

Tensor Tape::reduce(std::string_view name, Tensors reads, const Shape& result) {
  return run({.name = name, .kind = OperatorKind::reduction, .type = result.type}, reads, result);
}

Tensor Tape::begin_node(const Tensor& result) {
  const Tensor tracked = requiring_grad(result);
  node_ = static_cast<int>(recording_.nodes.size());
  recording_.nodes.push_back({tracked.gradient, static_cast<int>(recording_.steps.size())});
  return tracked;
}

void Tape::end_node() {
  recording_.nodes.back().end_step = static_cast<int>(recording_.steps.size());
  node_ = none;
}

void Tape::pass_back(const Tensor& input, Tensor gradient) {
  if (!input.requires_grad()) return;
  // Rows may be fractions (an expert's mean share), so equal sizes can differ by rounding.
  if (gradient.elements() > 1.5 * input.elements()) {
    gradient = reduce("sum", {gradient}, input.as(gradient.type));
  }
  if (gradient.type != input.type) gradient = strided("_to_copy", {gradient}, input);
  add_step({.name = "add", .type = input.type}, {gradient}).delivers_to = input.gradient;
}

}  // namespace stepsim::workload
