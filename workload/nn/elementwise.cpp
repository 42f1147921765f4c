#include "workload/nn/elementwise.hpp"

namespace stepsim::workload {
namespace {

Shape broadcast_shape(const Tensor& a, const Tensor& b) {
  const Shape& larger = a.elements() >= b.elements() ? a : b;
  return larger.as(a.type == b.type ? a.type : DType::fp32);
}

/// An operator whose derivative follows from its result.
Tensor saving_result(Tape& tape, std::string_view name, std::string_view backward,
                     const Tensor& x) {
  const Tensor y = tape.pointwise(name, {x}, x);
  return tape.derive(y, {x}, [&](const Tensor& grad) {
    tape.pass_back(x, tape.pointwise(backward, {grad, y}, x));
  });
}

/// grad * (n * base ^ (n - 1)), kernel by kernel.
Tensor power_rule(Tape& tape, const Tensor& grad, const Tensor& base) {
  const Tensor slope = tape.pointwise("mul", {tape.pointwise("pow", {base}, base)}, base);
  return tape.pointwise("mul", {grad, slope}, base);
}

Tensor part_of(const Tensor& x, double rows, double width) {
  Tensor part = x.resized(rows, width);
  part.contiguous = false;
  return part;
}

}  // namespace

Tensor cast(Tape& tape, const Tensor& x, DType type) {
  if (!x.exists() || x.type == type) return x;
  if (const Tensor earlier = tape.earlier_cast(x, type); earlier.exists()) return earlier;
  const Tensor y = tape.derive(tape.strided("_to_copy", {x}, x.as(type)), {x},
                               [&](const Tensor& grad) { tape.pass_back(x, grad); });
  tape.remember_cast(x, y);
  return y;
}

Tensor autocast_down(Tape& tape, const Tensor& x) {
  return tape.recipe().autocast ? cast(tape, x, DType::half) : x;
}

Tensor autocast_up(Tape& tape, const Tensor& x) {
  return tape.recipe().autocast ? cast(tape, x, DType::fp32) : x;
}

Tensor add(Tape& tape, const Tensor& a, const Tensor& b) {
  return tape.derive(tape.pointwise("add", {a, b}, broadcast_shape(a, b)), {a, b},
                     [&](const Tensor& grad) {
                       tape.pass_back(a, grad);
                       tape.pass_back(b, grad);
                     });
}

Tensor mul(Tape& tape, const Tensor& a, const Tensor& b) {
  const Tensor y = tape.pointwise("mul", {a, b}, broadcast_shape(a, b));
  return tape.derive(y, {a, b}, [&](const Tensor& grad) {
    const Tensor of_b = b.requires_grad() ? tape.pointwise("mul", {grad, a}, y) : Tensor{};
    const Tensor of_a = a.requires_grad() ? tape.pointwise("mul", {grad, b}, y) : Tensor{};
    tape.pass_back(a, of_a);
    tape.pass_back(b, of_b);
  });
}

Tensor scale(Tape& tape, const Tensor& x) {
  return tape.derive(tape.pointwise("mul", {x}, x), {x}, [&](const Tensor& grad) {
    tape.pass_back(x, tape.pointwise("mul", {grad}, x));
  });
}

Tensor shift(Tape& tape, const Tensor& x) {
  return tape.derive(tape.pointwise("add", {x}, x), {x},
                     [&](const Tensor& grad) { tape.pass_back(x, grad); });
}

Tensor pow(Tape& tape, const Tensor& x) {
  const Tensor base = autocast_up(tape, x);
  return tape.derive(tape.pointwise("pow", {base}, base), {base}, [&](const Tensor& grad) {
    tape.pass_back(base, power_rule(tape, grad, base));
  });
}

Tensor rsqrt(Tape& tape, const Tensor& x) {
  const Tensor y = tape.pointwise("rsqrt", {x}, x);
  return tape.derive(y, {x},
                     [&](const Tensor& grad) { tape.pass_back(x, power_rule(tape, grad, y)); });
}

Tensor tanh(Tape& tape, const Tensor& x) { return saving_result(tape, "tanh", "tanh_backward", x); }

Tensor sigmoid(Tape& tape, const Tensor& x) {
  return saving_result(tape, "sigmoid", "sigmoid_backward", x);
}

Tensor mean_of_rows(Tape& tape, const Tensor& x) {
  return tape.derive(tape.reduce("mean", {x}, x.with_width(1)), {x}, [&](const Tensor& grad) {
    tape.pass_back(x, tape.pointwise("div", {grad}, x));
  });
}

Tensor softmax(Tape& tape, const Tensor& input, DType type) {
  // From fp16, but not from bf16, CUDA's kernel writes fp32 by itself.
  const Tensor x = tape.recipe().fp16 ? input : cast(tape, input, type);
  const Tensor y = tape.reduce("_softmax", {x}, x.as(type));
  return tape.derive(y, {x}, [&](const Tensor& grad) {
    // On CUDA the backward starts with `grad * output` as a kernel and a tensor of its own.
    const Tensor weighted = tape.pointwise("mul", {grad, y}, y);
    tape.launched_by_library();
    tape.pass_back(x, tape.reduce("_softmax_backward_data", {weighted, y}, x));
  });
}

Tensor dropout(Tape& tape, const Tensor& x, double probability) {
  if (probability == 0) return x;
  const Tensor y = tape.pointwise("native_dropout", {x}, x);
  const Tensor mask = tape.also_writes(x.as(DType::boolean));
  return tape.derive(y, {x}, [&](const Tensor& grad) {
    tape.pass_back(x, tape.pointwise("native_dropout_backward", {grad, mask}, x));
  });
}

Tensor dropout_add(Tape& tape, const Tensor& x, double probability, const Tensor& residual) {
  if (probability == 0 || !tape.fusion().pointwise) {
    return add(tape, residual, dropout(tape, x, probability));
  }
  const Tensor y = tape.pointwise("dropout_add", {x, residual}, broadcast_shape(x, residual));
  const Tensor mask = tape.also_writes(x.as(DType::boolean));
  return tape.derive(y, {x, residual}, [&](const Tensor& grad) {
    tape.pass_back(residual, grad);
    if (x.requires_grad())
      tape.pass_back(x, tape.pointwise("dropout_add_backward", {grad, mask}, x));
  });
}

Tensor slice(Tape& tape, const Tensor& x, double rows, double width) {
  return tape.derive(part_of(x, rows, width), {x}, [&](const Tensor& grad) {
    const Tensor whole = tape.pointwise("slice_backward", {}, x);
    tape.strided("copy_", {grad}, grad);
    tape.in_place();
    tape.launched_by_library();
    tape.pass_back(x, whole);
  });
}

std::array<Tensor, 3> split(Tape& tape, const Tensor& x, const std::array<double, 3>& widths) {
  std::array<Tensor, 3> parts;
  for (std::size_t i = 0; i < parts.size() && widths[i] > 0; ++i) {
    parts[i] = part_of(x, x.rows, widths[i]);
    if (i > 0 && x.requires_grad()) parts[i] = tape.requiring_grad(parts[i]);
  }
  parts[0] = tape.derive(parts[0], {x}, [&](const Tensor& grad) {
    const Tensors gradients{grad, Tape::gradient_of(parts[1]), Tape::gradient_of(parts[2])};
    tape.pass_back(x, tape.strided("cat", gradients, x));
  });
  return parts;
}

Tensor concatenate(Tape& tape, const Tensor& a, const Tensor& b) {
  return concatenate(tape, a, b, broadcast_shape(a, b).with_width(a.width + b.width));
}

Tensor concatenate(Tape& tape, const Tensor& a, const Tensor& b, const Shape& result) {
  return tape.derive(tape.strided("cat", {a, b}, result), {a, b}, [&](const Tensor& grad) {
    tape.pass_back(a, part_of(grad, a.rows, a.width));
    tape.pass_back(b, part_of(grad, b.rows, b.width));
  });
}

Tensor copy(Tape& tape, const Tensor& x) {
  return tape.derive(tape.strided("clone", {x}, x), {x},
                     [&](const Tensor& grad) { tape.pass_back(x, grad); });
}

Tensor copy_in_backward(Tape& tape, const Tensor& x) {
  return tape.derive(
      x, {x}, [&](const Tensor& grad) { tape.pass_back(x, tape.strided("clone", {grad}, x)); });
}

}  // namespace stepsim::workload
