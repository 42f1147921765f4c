#pragma once

#include <string_view>

#include "formats/datasets/tokens.hpp"
#include "formats/node.hpp"

namespace stepsim::formats {

struct SampleLength {
  std::string_view format;  ///< "Alpaca", "ShareGPT", ...
  double tokens = 0;        ///< With a chat template's own, and without those of images.
  double images = 0;
  bool is_counted = false;  ///< It was tokenized already, so nothing is estimated.
};

/// One record of a dataset. Of a chosen and a rejected answer, the longer one counts, as both are
/// padded to it. In an unknown format, every text counts but names and labels.
[[nodiscard]] SampleLength length_of(const Node& record, const TokenRule& rule);

}  // namespace stepsim::formats
