#include <fmt/format.h>

#include <cmath>

#include "workload/families/families.hpp"
#include "workload/families/vision.hpp"

namespace stepsim::workload {
namespace {

struct ResNet {
  Activation activation;
  bool bottleneck;
  bool strides_first;  ///< In the bottleneck's 1 x 1 convolution, as in the original paper.
};

Tensor convolve_and_norm(Tape& tape, double channels, double kernel, double stride,
                         const Tensor& x) {
  const Convolution convolution{"convolution", channels, kernel, stride, std::floor(kernel / 2)};
  return batch_norm(tape, "normalization", convolve(tape, convolution, x));
}

Tensor block(Tape& tape, const ResNet& model, double channels, double stride, const Tensor& x) {
  const auto activated = [&](const Tensor& y) { return activate(tape, model.activation, y); };
  Tensor y;
  if (model.bottleneck) {
    const double narrow = std::floor(channels / 4);
    y = activated(convolve_and_norm(tape, narrow, 1, model.strides_first ? stride : 1, x));
    y = activated(convolve_and_norm(tape, narrow, 3, model.strides_first ? 1 : stride, y));
    y = convolve_and_norm(tape, channels, 1, 1, y);
  } else {
    y = convolve_and_norm(tape, channels, 3, 1,
                          activated(convolve_and_norm(tape, channels, 3, stride, x)));
  }
  const bool projects = x.width != channels || stride != 1;
  y = add(tape, y, projects ? convolve_and_norm(tape, channels, 1, stride, x) : x);
  return activated(y);
}

}  // namespace

void trace_resnet(Tape& tape, const Config& config) {
  const Stages stages = read_stages(config, {{256, 512, 1024, 2048}, {3, 4, 6, 3}});
  const std::string_view layer_type = config.text("layer_type", "bottleneck");
  if (layer_type != "basic" && layer_type != "bottleneck") {
    config.refuse("layer_type", fmt::format("unknown layer type \"{}\"", layer_type),
                  "use basic or bottleneck");
  }
  const ResNet model{config.activation("hidden_act", Activation::relu), layer_type == "bottleneck",
                     config.flag("downsample_in_bottleneck", false)};
  if (model.bottleneck && std::ranges::min(stages.widths) < 4) {
    config.refuse("hidden_sizes", "a bottleneck is a quarter of its stage's width",
                  "give at least 4");
  }
  tape.workload().width = stages.widths.back();

  Tensor x = tape.layer("stem", LayerRole::stem, {}, [&](const Tensor&) {
    const Tensor pixels = image_batch(tape, config.size("num_channels", 3));
    const Tensor y = convolve_and_norm(tape, config.size("embedding_size", 64), 7, 2, pixels);
    return max_pool(tape, activate(tape, model.activation, y));
  });
  for (std::size_t stage = 0; stage < stages.widths.size(); ++stage) {
    const double channels = stages.widths[stage];
    const double stride = stage > 0 || config.flag("downsample_in_first_stage", false) ? 2 : 1;
    x = tape.blocks("first block of a stage", 1, x,
                    [&](const Tensor& y) { return block(tape, model, channels, stride, y); });
    x = tape.blocks("block", static_cast<int>(stages.depths[stage]) - 1, x,
                    [&](const Tensor& y) { return block(tape, model, channels, 1, y); });
  }
  tape.layer("head", LayerRole::head, x,
             [&](const Tensor& y) { return classify_images(tape, config, average_pool(tape, y)); });
}

}  // namespace stepsim::workload
