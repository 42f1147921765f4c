#include "workload/nn/product.hpp"

#include <cmath>

#include "workload/nn/elementwise.hpp"

namespace stepsim::workload {
namespace {

Tensor forward_product(Tape& tape, const Tensor& x, const Tensor& weight, const Tensor& bias,
                       const Shape& result) {
  const std::string_view name = bias.exists() ? "addmm" : "mm";
  return tape.run(
      gemm(x.type == DType::fp8 ? "_scaled_mm" : name, x.type, x.rows, weight.rows, x.width),
      {x, weight, bias}, result);
}

/// Runs `multiply(rows, result)` on a GPU's own part of `x`, then on those before and those after
/// it. They all write into one result, which is allocated with the last.
template <class Multiply>
Tensor in_parts(const Tensor& x, const Shape& result, double parts, Multiply multiply) {
  double left = parts;
  for (const double count : {1.0, std::floor((parts - 1) / 2)}) {
    if (parts == 1 || count == 0) break;
    multiply(x.resized(x.rows * count / parts, x.width), Shape{0, 0, result.type});
    left -= count;
  }
  return multiply(x.resized(x.rows * left / parts, x.width), result);
}

Tensor input_gradient(Tape& tape, const Tensor& grad, const Tensor& weight, const Shape& x) {
  const std::string_view name = grad.type == DType::fp8 ? "_scaled_mm" : "mm";
  return tape.run(gemm(name, grad.type, grad.rows, weight.width, weight.rows), {grad, weight}, x);
}

Tensor weight_gradient(Tape& tape, const Tensor& grad, const Tensor& x, const Shape& weight) {
  const std::string_view name = grad.type == DType::fp8 ? "_scaled_mm" : "mm";
  const Tensor result =
      tape.run(gemm(name, grad.type, weight.rows, weight.width, x.rows), {grad, x}, weight);
  if (tape.fusion().accumulation) tape.accumulate_result();
  return result;
}

/// An fp8 product wants both operands laid out along k, so backward needs transposed copies.
struct Fp8Copies {
  Tensor plain;
  Tensor transposed;
};

bool fuses_fp8_casts(const Tape& tape) { return tape.fusion().fp8_casts || tape.fusion().compiled; }

Fp8Copies to_fp8(Tape& tape, const Tensor& x, bool transposed) {
  const Shape narrow = x.as(DType::fp8);
  const Shape number{1, 1, DType::fp32};
  if (fuses_fp8_casts(tape)) {
    // Transformer Engine scales by earlier steps' maxima; compiled torchao looks first.
    if (tape.fusion().compiled) tape.hold(tape.reduce("amax", {x}, number));
    const Tensor plain = tape.run(
        {.name = "cast_transpose", .kind = OperatorKind::reduction, .type = x.type}, {x}, narrow);
    return {plain,
            transposed && tape.recipe().fp8_transposes ? tape.also_writes(narrow) : Tensor{}};
  }
  const Tensor largest = tape.reduce("max", {tape.pointwise("abs", {x}, x)}, number);
  const Tensor factor = tape.run({.name = "reciprocal", .count = 4}, {largest}, number);
  const Shape wide = x.as(DType::fp32);
  const Tensor scaled = tape.pointwise("mul", {tape.strided("_to_copy", {x}, wide), factor}, wide);
  const Tensor plain = tape.strided("_to_copy", {tape.pointwise("clamp", {scaled}, wide)}, narrow);
  return {plain, transposed ? tape.strided("clone", {plain}, narrow) : Tensor{}};
}

/// Casts one of `parts` of the rows, and gathers the others. Only the plain copy is gathered.
Fp8Copies parts_to_fp8(Tape& tape, const Tensor& x, bool transposed, double parts) {
  if (parts == 1) return to_fp8(tape, x, transposed);
  const Tensor part = to_fp8(tape, x.resized(x.rows / parts, x.width), false).plain;
  return {part.resized(x.rows, x.width), {}};
}

/// The transposed copy, made now if it was not made with the plain one.
Tensor transposed_of(Tape& tape, const Fp8Copies& copies) {
  if (!tape.recipe().fp8_transposes) return copies.plain;
  if (copies.transposed.exists()) return copies.transposed;
  return tape.strided("fp8_transpose", {copies.plain}, copies.plain);
}

/// Transformer Engine casts a weight in a step's first pass, and keeps the copies.
Fp8Copies weight_in_fp8(Tape& tape, const Tensor& weight, bool transposed) {
  if (!tape.fusion().keeps_fp8_weights) return to_fp8(tape, weight, transposed);
  const Tensor kept = tape.constant(weight.as(DType::fp8));
  return {kept, kept};
}

/// GPTQ's fast kernels have no backward, so for training it unpacks with PyTorch's own operators.
Tensor unpack(Tape& tape, const Tensor& weight, DType type) {
  const Shape bytes = weight.as(DType::int8);
  tape.run({.name = "unpack_zeros", .count = 4}, {}, {weight.elements() / 128, 1, DType::int8});
  // int32, which is as wide as fp32.
  const Tensor words = tape.strided("bitwise_right_shift", {weight}, weight.as(DType::fp32));
  const Tensor nibbles =
      tape.pointwise("bitwise_and", {tape.strided("_to_copy", {words}, bytes)}, bytes);
  return tape.strided("mul", {tape.strided("sub", {nibbles}, bytes)}, weight.as(type));
}

Tensor dequantize(Tape& tape, const Tensor& weight, DType type) {
  const Quantization quantization = tape.recipe().quantization;
  if (quantization == Quantization::int8) {
    const Tensor plain = tape.strided("_to_copy", {weight}, weight.as(type));
    const Tensor scaled = tape.strided("mul_", {plain}, plain);
    tape.in_place();
    return scaled;
  }
  if (quantization == Quantization::int4) return unpack(tape, weight, type);
  Operator kernel{.name = "dequantize_blockwise", .kind = OperatorKind::dequantize, .type = type};
  const Shape blocks{weight.elements() / 64, 1, DType::fp32};
  const Tensor scales = tape.run(kernel, {tape.constant(blocks.as(DType::int8))}, blocks);
  kernel.name = "dequantize_4bit";
  return tape.run(kernel, {weight, tape.pointwise("add_", {scales}, blocks)}, weight.as(type));
}

/// LLM.int8(): columns with outliers go through a thin 16-bit product, the rest through int8.
Tensor int8_product(Tape& tape, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const Tensor large = tape.pointwise("ge", {tape.pointwise("abs", {x}, x)}, x.as(DType::boolean));
  tape.reduce("any", {large}, {1, 1, DType::boolean});
  tape.host_waits();
  const Tensor columns = tape.reduce("any", {large}, {1, x.width, DType::boolean});
  tape.reduce("nonzero", {columns}, columns);
  tape.host_waits();

  const Tensor narrow = tape.reduce("int8_vectorwise_quant", {x}, x.as(DType::int8));
  const Tensor sums =
      tape.run(gemm("int8_linear_matmul", DType::int8, x.rows, weight.rows, x.width),
               {narrow, weight}, {x.rows, weight.rows, DType::fp32});
  const Tensor y =
      tape.run({.name = "int8_mm_dequant", .kind = OperatorKind::dequantize, .type = x.type},
               {sums, bias}, sums.as(x.type));
  constexpr double usual_outliers = 8;
  const Tensor outliers =
      tape.run({.name = "index", .kind = OperatorKind::strided, .count = 6},
               {x.resized(x.rows, usual_outliers)}, x.with_width(usual_outliers));
  return tape.run(gemm("addmm", x.type, x.rows, weight.rows, usual_outliers), {y, outliers}, y);
}

}  // namespace

Tensor product(Tape& tape, const Tensor& x, const Tensor& weight, const Tensor& bias, double parts,
               bool by_rows) {
  const Tensor cast_bias = autocast_down(tape, bias);
  const Tensor matrix = autocast_down(tape, weight);
  const Tensor input = cast(tape, x, matrix.type);
  const Tensor y = in_parts(input, {x.rows, matrix.rows, input.type}, by_rows ? 1 : parts,
                            [&](const Tensor& rows, const Shape& result) {
                              return forward_product(tape, rows, matrix, cast_bias, result);
                            });
  return tape.derive(y, {input, matrix, cast_bias}, [&](const Tensor& grad) {
    const auto multiply = [&](const Tensor& rows, const Shape& result) {
      return input_gradient(tape, rows, matrix, result);
    };
    const Tensor of_input =
        input.requires_grad() ? in_parts(grad, input, by_rows ? parts : 1, multiply) : Tensor{};
    if (matrix.requires_grad()) tape.pass_back(matrix, weight_gradient(tape, grad, input, matrix));
    tape.pass_back(cast_bias, grad);
    tape.pass_back(input, of_input);
  });
}

Tensor fp8_product(Tape& tape, const Tensor& x, const Tensor& weight, const Tensor& bias,
                   double parts, bool by_rows) {
  const bool fused = fuses_fp8_casts(tape);
  const Tensor input = autocast_down(tape, x);
  const Fp8Copies narrow =
      parts_to_fp8(tape, input, fused && weight.requires_grad(), by_rows ? 1 : parts);
  const Tensor y = forward_product(tape, narrow.plain, weight_in_fp8(tape, weight, false).plain,
                                   bias, {x.rows, weight.rows, DType::half});
  return tape.derive(y, {input, weight, bias}, [&](const Tensor& grad) {
    const Fp8Copies narrow_grad =
        parts_to_fp8(tape, grad, weight.requires_grad(), by_rows ? parts : 1);
    Tensor of_input;
    if (input.requires_grad()) {
      const Fp8Copies matrix = weight_in_fp8(tape, weight, !fused);
      of_input =
          input_gradient(tape, narrow_grad.plain, fused ? matrix.plain : matrix.transposed, input);
    }
    if (weight.requires_grad()) {
      const Tensor saved =
          fused ? transposed_of(tape, narrow) : to_fp8(tape, input, true).transposed;
      tape.pass_back(weight,
                     weight_gradient(tape, transposed_of(tape, narrow_grad), saved, weight));
    }
    tape.pass_back(bias, grad);
    tape.pass_back(input, of_input);
  });
}

Tensor quantized_product(Tape& tape, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const bool int8 = weight.type == DType::int8;
  const Tensor input = int8 ? cast(tape, x, DType::half) : autocast_down(tape, x);
  const Tensor y = int8 ? int8_product(tape, input, weight, bias)
                        : forward_product(tape, input, dequantize(tape, weight, input.type), bias,
                                          {x.rows, weight.rows, input.type});
  const Tensor tracked = tape.derive(y, {input}, [&](const Tensor& grad) {
    tape.pass_back(input, input_gradient(tape, grad, dequantize(tape, weight, input.type), input));
  });
  // bitsandbytes returns the type that it was given, autocast or not.
  return tape.recipe().quantization == Quantization::int4 ? tracked : cast(tape, tracked, x.type);
}

double stored_bytes(Quantization quantization, double input_width) {
  switch (quantization) {
    case Quantization::nf4:  // A one-byte scale for 64 weights, and an fp32 one for 256 of those.
      return 0.5 + (1 + 4.0 / 256) / 64;
    case Quantization::int4:  // GPTQ and AWQ: a 16-bit scale and a 4-bit zero for 128 weights.
      return 0.5 + 2.5 / 128;
    default:  // An fp32 scale a row.
      return 1 + 4 / input_width;
  }
}

}  // namespace stepsim::workload
