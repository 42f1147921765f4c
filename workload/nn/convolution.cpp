#include "workload/nn/convolution.hpp"

#include <cmath>

#include "core/error.hpp"
#include "workload/nn/elementwise.hpp"

namespace stepsim::workload {
namespace {

double output_pixels(const Tensor& x, double images, const Convolution& window) {
  const double side = std::round(std::sqrt(x.rows / images));
  const double result = std::floor((side + 2 * window.padding - window.kernel) / window.stride) + 1;
  if (result < 1) {
    throw InputError("training.image_size", "the image is too small for this model's strides",
                     "use the size that the model was made for, such as 224");
  }
  return images * result * result;
}

/// Runs `kernel` on `a` and `b`, with cuDNN's transposes around it where it needs them.
Tensor launch(Tape& tape, const Operator& kernel, bool transposes, const Tensor& a, const Tensor& b,
              const Shape& result) {
  const auto transposed = [&](std::string_view name, const Tensor& x) {
    if (!transposes) return x;
    return tape.run(
        {.name = name, .kind = OperatorKind::strided, .type = x.type, .dispatched = false}, {x}, x);
  };
  const Tensor first = transposed("nchwToNhwc", a);
  const Tensor second = transposed("nchwToNhwc", b);
  return transposed("nhwcToNchw", tape.run(kernel, {first, second}, result));
}

}  // namespace

Tensor convolve(Tape& tape, const Convolution& module, const Tensor& x) {
  const Recipe& recipe = tape.recipe();
  const double groups = module.depthwise ? x.width : 1;
  const double area = module.kernel * module.kernel;
  const double pixels = output_pixels(x, module.images > 0 ? module.images : recipe.batch, module);
  const double inputs = x.width / groups;
  const double filters = module.channels / groups;
  const Flops flops{2 * pixels * module.channels * inputs * area};
  tape.begin_module(module.name);
  tape.count_model_flops(flops.value());

  const Tensor weight = autocast_down(tape, tape.weight(module.channels, inputs * area));
  const Tensor bias = module.bias ? autocast_down(tape, tape.weight(1, module.channels)) : Tensor{};
  const Tensor input = cast(tape, x, weight.type);
  // Inductor moves convolutions to channels-last by itself.
  const bool transposes = (input.type == DType::half || recipe.tf32_convolutions) &&
                          !module.depthwise && !module.channels_last && !recipe.channels_last &&
                          !tape.fusion().compiled;
  const auto kernel = [&](std::string_view name, double m, double n, double k) {
    return Operator{.name = name,
                    .kind = module.depthwise ? OperatorKind::depthwise : OperatorKind::convolution,
                    .type = input.type,
                    .m = m,
                    .n = n,
                    .k = k,
                    .batch = groups,
                    .flops = flops};
  };

  Tensor y = launch(tape, kernel("cudnn_convolution", pixels, filters, inputs * area), transposes,
                    input, weight, {pixels, module.channels, input.type});
  y = tape.derive(y, {input, weight}, [&](const Tensor& grad) {
    if (input.requires_grad()) {
      // With a stride, each input pixel meets only some of a filter's taps.
      const Operator data =
          kernel("convolution_backward", input.rows, inputs, filters * area * pixels / input.rows);
      tape.pass_back(input, launch(tape, data, transposes, grad, weight, input));
    }
    if (weight.requires_grad()) {
      Operator taps = kernel("convolution_backward", filters, inputs * area, pixels);
      taps.dispatched = !input.requires_grad();
      tape.pass_back(weight, launch(tape, taps, transposes, grad, input, weight));
    }
  });
  return bias.exists() ? add(tape, y, bias) : y;
}

Tensor image_batch(Tape& tape, double channels) {
  const Recipe& recipe = tape.recipe();
  const double side = recipe.image_size;
  const Shape pixels{recipe.batch * side * side, channels, DType::fp32};
  tape.workload().input = Bytes{pixels.bytes() + recipe.batch * bytes_of(DType::int64)};
  return tape.constant(pixels);
}

Tensor max_pool(Tape& tape, const Tensor& x) {
  tape.call_modules(1);
  const double pixels =
      output_pixels(x, tape.recipe().batch, {.kernel = 3, .stride = 2, .padding = 1});
  const Tensor y = tape.reduce("max_pool2d_with_indices", {x}, {pixels, x.width, x.type});
  const Tensor indices =
      tape.also_writes(y.as(tape.fusion().compiled ? DType::int8 : DType::int64));
  return tape.derive(y, {x}, [&](const Tensor& grad) {
    // It saves its input, but only for the shape.
    tape.pass_back(
        x, tape.reduce("max_pool2d_with_indices_backward", {grad, indices, x.resized(0, 0)}, x));
  });
}

Tensor average_pool(Tape& tape, const Tensor& x) {
  tape.call_modules(1);
  const Shape pooled{static_cast<double>(tape.recipe().batch), x.width, x.type};
  return tape.derive(tape.reduce("mean", {x}, pooled), {x}, [&](const Tensor& grad) {
    tape.pass_back(x, tape.pointwise("div", {grad}, x));
  });
}

}  // namespace stepsim::workload
