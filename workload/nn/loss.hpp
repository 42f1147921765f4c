#pragma once

#include "workload/nn/linear.hpp"
#include "workload/tape/tape.hpp"

/// Backward starts at a loss. Both functions return what the model hands to its caller.
namespace stepsim::workload {

/// Cross-entropy over a few labels.
Tensor classification_loss(Tape& tape, const Tensor& logits);

struct VocabularyHead {
  Linear output;
  bool causal = true;  ///< Shifts the labels, and makes the logits fp32 with or without autocast.
  bool soft_capped = false;
};

/// The product with the vocabulary and its cross-entropy, fused or chunked as the recipe says.
Tensor vocabulary_loss(Tape& tape, const VocabularyHead& head, const Tensor& x);

}  // namespace stepsim::workload
