#pragma once

#include <span>
#include <string>

#include "formats/datasets/tokens.hpp"

namespace stepsim::formats {

/// What becomes of a text on its way into the model.
struct TextShape {
  double cut_off = 0;  ///< Zero: none.
  double tokens_an_image = 0;
};

/// The lengths of a dataset's samples, in tokens, once they are cut off.
struct DatasetLengths {
  double samples = 0;
  double read = 0;  ///< Of `samples`; the rest is inferred.
  double unreadable = 0;
  std::string formats;  ///< "Alpaca, ShareGPT"
  bool is_counted = true;

  double mean = 0;
  double deviation = 0;
  double max = 0;  ///< Beyond what was read, by how the longest grows with the number of samples.
  double share_cut_off = 0;
  double images = 0;  ///< A sample, on average.
};

/// Of several files as one dataset. Throws InputError for one that is not JSON or JSON Lines.
[[nodiscard]] DatasetLengths read_dataset(std::span<const std::string> paths, const TokenRule& rule,
                                          const TextShape& shape);

}  // namespace stepsim::formats
