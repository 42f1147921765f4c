#pragma once

#include <string_view>

#include "workload/tape/tape.hpp"

/// Square images: a row for each pixel of the batch, and a column for each channel.
namespace stepsim::workload {

struct Convolution {
  std::string_view name;
  double channels = 0;  ///< Of its output.
  double kernel = 1;
  double stride = 1;
  double padding = 0;
  bool bias = false;
  bool depthwise = false;
  bool channels_last = false;  ///< Whatever the recipe says.
  double images = 0;           ///< Zero for the recipe's batch.
};

/// nn.Conv2d on cuDNN, whose tensor-core kernels transpose what isn't channels-last.
Tensor convolve(Tape& tape, const Convolution& module, const Tensor& x);

/// The batch of the recipe's `image_size`, as the model's first layer sees it.
Tensor image_batch(Tape& tape, double channels);

/// 3 x 3, with a stride of 2.
Tensor max_pool(Tape& tape, const Tensor& x);

/// Leaves a row for each image.
Tensor average_pool(Tape& tape, const Tensor& x);

}  // namespace stepsim::workload
