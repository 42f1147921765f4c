#include "workload/nn/norm.hpp"

#include "workload/nn/elementwise.hpp"

namespace stepsim::workload {
namespace {

/// One kernel forward. Backward has one for the input and a second pass for the weights.
Tensor fused_norm(Tape& tape, std::string_view name, std::string_view backward, const Tensor& x,
                  const Tensor& weight, const Tensor& bias, bool triton = false) {
  const auto kernel = [&](std::string_view called) {
    return Operator{
        .name = called, .kind = OperatorKind::reduction, .type = x.type, .triton = triton};
  };
  const Tensor y = tape.run(kernel(name), {x, weight, bias}, x);
  const Tensor statistics = tape.also_writes({x.rows, bias.exists() ? 2.0 : 1.0, DType::fp32});
  return tape.derive(y, {x, weight}, [&](const Tensor& grad) {
    const Tensor of_x =
        x.requires_grad() ? tape.run(kernel(backward), {grad, x, statistics, weight}, x) : Tensor{};
    if (weight.requires_grad()) {
      const Tensor of_weight = tape.reduce(backward, {grad, x, statistics}, weight);
      const Tensor of_bias = bias.exists() ? tape.also_writes(bias) : Tensor{};
      if (x.requires_grad()) tape.launched_by_library();
      tape.pass_back(weight, of_weight);
      tape.pass_back(bias, of_bias);
    }
    tape.pass_back(x, of_x);
  });
}

Tensor layer_norm(Tape& tape, const Tensor& x, bool weighted) {
  const Tensor weight = weighted ? tape.weight(1, x.width) : Tensor{};
  const Tensor bias = weighted ? tape.weight(1, x.width) : Tensor{};
  const Tensor input = autocast_up(tape, x);
  const Tensor cast_weight = autocast_up(tape, weight);
  return fused_norm(tape, "native_layer_norm", "native_layer_norm_backward", input, cast_weight,
                    autocast_up(tape, bias));
}

Tensor rms_norm(Tape& tape, Norm kind, const Tensor& x) {
  const Tensor weight = tape.weight(1, x.width);
  if (tape.fusion().norm)
    return fused_norm(tape, "rms_norm", "rms_norm_backward", x, weight, {},
                      tape.fusion().triton_norm);

  const Tensor precise = cast(tape, x, DType::fp32);
  const Tensor factor = rsqrt(tape, shift(tape, mean_of_rows(tape, pow(tape, precise))));
  if (kind == Norm::t5_rms) return mul(tape, weight, cast(tape, mul(tape, x, factor), weight.type));
  const Tensor unit = mul(tape, precise, factor);
  if (kind == Norm::rms) return mul(tape, weight, cast(tape, unit, x.type));
  return cast(tape, mul(tape, unit, shift(tape, cast(tape, weight, DType::fp32))), x.type);
}

}  // namespace

Tensor norm(Tape& tape, Norm kind, std::string_view name, const Tensor& x) {
  tape.begin_module(name);
  if (kind == Norm::layer || kind == Norm::layer_unweighted) {
    return layer_norm(tape, x, kind == Norm::layer);
  }
  return rms_norm(tape, kind, x);
}

Tensor batch_norm(Tape& tape, std::string_view name, const Tensor& x) {
  tape.begin_module(name);
  const Tensor weight = tape.weight(1, x.width);
  const Tensor bias = tape.weight(1, x.width);
  const Tensor batches_tracked = tape.constant({1, 1, DType::int64});
  tape.pointwise("add_", {batches_tracked}, batches_tracked);

  Operator kernel{.name = "cudnn_batch_norm", .kind = OperatorKind::batch_norm, .type = x.type};
  const Tensor y = tape.run(kernel, {x, weight, bias}, x);
  const Tensor statistics = tape.also_writes({2, x.width, DType::fp32});
  return tape.derive(y, {x, weight}, [&](const Tensor& grad) {
    kernel.name = "cudnn_batch_norm_backward";
    const Tensor of_x = tape.run(kernel, {grad, x, statistics, weight}, x);
    const Tensor of_weight = tape.also_writes(weight);
    const Tensor of_bias = tape.also_writes(bias);
    tape.pass_back(x, of_x);
    tape.pass_back(weight, of_weight);
    tape.pass_back(bias, of_bias);
  });
}

}  // namespace stepsim::workload
