#pragma once

#include <string>

#include <string_view>
#include "core/training.hpp"

namespace stepsim {

/// The degrees of model parallelism. One that a job leaves out is 1.
struct Degrees {
  int tensor = 1;
  int stages = 1;
  int context = 1;
  int expert = 1;

  /// The GPUs of one data-parallel rank. Experts are spread over such ranks, and add none.
  [[nodiscard]] double gpus_per_rank() const { return 1.0 * tensor * stages * context; }
  [[nodiscard]] bool split_the_model() const { return *this != Degrees{}; }
  bool operator==(const Degrees&) const = default;
};

[[nodiscard]] Degrees degrees_of(const Training& training);

[[nodiscard]] inline bool splits_model(const Training& training) {
  return degrees_of(training).split_the_model();
}

/// Whether the key is a degree, or the chunks of a stage: a count that is 1 where it is left out.
[[nodiscard]] bool is_degree(std::string_view key);

/// Whether the framework has all four degrees, and so a search may choose them.
[[nodiscard]] bool has_degrees(Framework framework);

/// Whether the optimizer's state, or the weights too, are kept off the GPU.
[[nodiscard]] bool offloads_state(const Training& training);

/// "tensor 8 x pipeline 4 x data 16, expert 8"
[[nodiscard]] std::string degrees_text(const Degrees& degrees, int gpus);

}  // namespace stepsim
