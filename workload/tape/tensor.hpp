#pragma once

#include "workload/workload.hpp"

namespace stepsim::workload {

/// Any tensor as a matrix: `width` is its features or channels, `rows` all its other dimensions.
struct Shape {
  double rows = 0;
  double width = 0;
  DType type = DType::fp32;

  [[nodiscard]] double elements() const { return rows * width; }
  [[nodiscard]] double bytes() const { return elements() * bytes_of(type); }
  [[nodiscard]] Shape as(DType other) const { return {rows, width, other}; }
  [[nodiscard]] Shape with_width(double other) const { return {rows, other, type}; }
  bool operator==(const Shape&) const = default;
};

inline constexpr int none = -1;

/// A view of a buffer on the tape. `Tensor{}` is Python's None, and operators skip it.
struct Tensor : Shape {
  int buffer = none;
  int gradient = none;  ///< The buffer that stands for its gradient until backward is unwound.
  bool contiguous = true;

  [[nodiscard]] bool exists() const { return buffer != none; }
  [[nodiscard]] bool requires_grad() const { return gradient != none; }

  /// The same elements in rows of another width.
  [[nodiscard]] Tensor reshaped(double new_width) const {
    return resized(elements() / new_width, new_width);
  }

  /// A part of it, for one kernel to read. Autograd doesn't see the difference.
  [[nodiscard]] Tensor resized(double new_rows, double new_width) const {
    Tensor view = *this;
    view.rows = new_rows;
    view.width = new_width;
    return view;
  }
};

}  // namespace stepsim::workload
