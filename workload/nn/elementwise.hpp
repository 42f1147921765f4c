#pragma once

#include <array>
#include <string_view>

#include "workload/tape/tape.hpp"

/// PyTorch's elementary operators, each with the backward that autograd derives for it.
namespace stepsim::workload {

/// `x.to(type)`: nothing where it has that type already.
Tensor cast(Tape& tape, const Tensor& x, DType type);
/// What autocast does to the inputs of a product or a convolution.
Tensor autocast_down(Tape& tape, const Tensor& x);
/// What autocast does to the inputs of pow, softmax, layer_norm and the losses.
Tensor autocast_up(Tape& tape, const Tensor& x);

/// Both broadcast and promote.
Tensor add(Tape& tape, const Tensor& a, const Tensor& b);
Tensor mul(Tape& tape, const Tensor& a, const Tensor& b);

Tensor scale(Tape& tape, const Tensor& x);  ///< Times a number.
Tensor shift(Tape& tape, const Tensor& x);  ///< Plus a number.
Tensor pow(Tape& tape, const Tensor& x);
Tensor rsqrt(Tape& tape, const Tensor& x);
Tensor tanh(Tape& tape, const Tensor& x);
Tensor sigmoid(Tape& tape, const Tensor& x);
Tensor mean_of_rows(Tape& tape, const Tensor& x);
Tensor softmax(Tape& tape, const Tensor& input, DType type);

Tensor dropout(Tape& tape, const Tensor& x, double probability);
/// `residual + dropout(x)`.
Tensor dropout_add(Tape& tape, const Tensor& x, double probability, const Tensor& residual);

/// A view of a part. Its backward fills a whole tensor with zeros.
Tensor slice(Tape& tape, const Tensor& x, double rows, double width);
/// Views side by side. Their backward is one `cat`. A width of zero gives no tensor.
std::array<Tensor, 3> split(Tape& tape, const Tensor& x, const std::array<double, 3>& widths);
/// Side by side, or with `result` end to end.
Tensor concatenate(Tape& tape, const Tensor& a, const Tensor& b);
Tensor concatenate(Tape& tape, const Tensor& a, const Tensor& b, const Shape& result);

/// `.contiguous()` after a transpose, and its like for the gradient.
Tensor copy(Tape& tape, const Tensor& x);
Tensor copy_in_backward(Tape& tape, const Tensor& x);

}  // namespace stepsim::workload
