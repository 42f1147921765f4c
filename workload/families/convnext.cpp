#include "workload/families/families.hpp"
#include "workload/families/vision.hpp"

namespace stepsim::workload {
namespace {

// LayerNorm wants the channels last and leaves them so, whatever order the images came in.

Tensor block(Tape& tape, Activation activation, bool layer_scale, bool drop_path, const Tensor& x) {
  const Convolution depthwise{.name = "dwconv",
                              .channels = x.width,
                              .kernel = 7,
                              .padding = 3,
                              .bias = true,
                              .depthwise = true};
  Tensor y = norm(tape, Norm::layer, "layernorm", convolve(tape, depthwise, x));
  y = mlp(tape, {"pwconv1", 4 * x.width, true}, activation, {"pwconv2", x.width, true}, y);
  if (layer_scale) {
    tape.begin_module("layer_scale_parameter");
    y = mul(tape, tape.weight(1, x.width), y);
  }
  if (drop_path)
    y = mul(tape, scale(tape, y),
            tape.constant({static_cast<double>(tape.recipe().batch), 1, y.type}));
  return add(tape, x, y);
}

Tensor downsample(Tape& tape, double channels, const Tensor& x) {
  const Convolution convolution{.name = "downsampling_layer",
                                .channels = channels,
                                .kernel = 2,
                                .stride = 2,
                                .bias = true,
                                .channels_last = true};
  return convolve(tape, convolution, norm(tape, Norm::layer, "layernorm", x));
}

}  // namespace

void trace_convnext(Tape& tape, const Config& config) {
  const Stages stages = read_stages(config, {{96, 192, 384, 768}, {3, 3, 9, 3}});
  const Activation activation = config.activation("hidden_act", Activation::gelu);
  const bool layer_scale = config.number("layer_scale_init_value", 1e-6) > 0;
  const bool drop_path = config.share("drop_path_rate", 0) > 0;
  tape.workload().width = stages.widths.back();

  Tensor x = tape.layer("embeddings", LayerRole::stem, {}, [&](const Tensor&) {
    const double patch = config.size("patch_size", 4);
    const Convolution patches{.name = "patch_embeddings",
                              .channels = stages.widths.front(),
                              .kernel = patch,
                              .stride = patch,
                              .bias = true};
    const Tensor y = convolve(tape, patches, image_batch(tape, config.size("num_channels", 3)));
    return norm(tape, Norm::layer, "layernorm", tape.recipe().channels_last ? y : copy(tape, y));
  });
  for (std::size_t stage = 0; stage < stages.widths.size(); ++stage) {
    if (stage > 0) {
      x = tape.blocks("downsampling", 1, x,
                      [&](const Tensor& y) { return downsample(tape, stages.widths[stage], y); });
    }
    x = tape.blocks("block", static_cast<int>(stages.depths[stage]), x, [&](const Tensor& y) {
      return block(tape, activation, layer_scale, drop_path, y);
    });
  }
  tape.layer("head", LayerRole::head, x, [&](const Tensor& y) {
    return classify_images(tape, config,
                           norm(tape, Norm::layer, "layernorm", average_pool(tape, y)));
  });
}

}  // namespace stepsim::workload
