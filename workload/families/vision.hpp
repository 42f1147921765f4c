#pragma once

#include "workload/config.hpp"
#include "workload/nn/attention.hpp"
#include "workload/nn/convolution.hpp"
#include "workload/nn/elementwise.hpp"
#include "workload/nn/linear.hpp"
#include "workload/nn/norm.hpp"

/// What image models and vision towers share.
namespace stepsim::workload {

/// The block of ViT, CLIP and SigLIP.
struct VisionBlock {
  Attention attention;
  double mlp_width = 0;
  Activation activation = Activation::gelu;
  bool query_key_value_bias = true;
  double dropout = 0;
};

Tensor vision_block(Tape& tape, const VisionBlock& block, Tensor x);

/// Puts a learned token before each of `images` runs of patches.
Tensor with_class_token(Tape& tape, const Tensor& patches, double images);

/// The last Linear of an image classifier, and its loss.
Tensor classify_images(Tape& tape, const Config& config, const Tensor& features);

/// The widths and depths of a convolutional network's stages.
struct Stages {
  std::vector<double> widths;
  std::vector<double> depths;
};

[[nodiscard]] Stages read_stages(const Config& config, Stages defaults);

}  // namespace stepsim::workload
