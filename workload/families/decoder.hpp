#pragma once

#include "workload/config.hpp"
#include "workload/nn/attention.hpp"
#include "workload/nn/elementwise.hpp"
#include "workload/nn/linear.hpp"
#include "workload/nn/norm.hpp"
#include "workload/tape/tape.hpp"

/// The two ends that text models share.
namespace stepsim::workload {

struct Decoder {
  double vocabulary = 0;
  double width = 0;
  int layers = 0;
  bool tied = false;
  Head head = Head::language_model;
  double labels = 2;
  bool head_bias = false;
  bool soft_capped = false;
};

/// `decoder` with what every decoder's config calls the same: vocabulary, tying and head.
[[nodiscard]] Decoder with_ends(const Config& config, Decoder decoder);

/// The batch's tokens. Notes the size of the batch: ids, mask and labels.
double token_batch(Tape& tape);

/// The first module of a decoder, with prefix tuning's table before it.
Tensor embed_tokens(Tape& tape, std::string_view name, const Decoder& decoder,
                    double key_value_width);

/// The head that `architectures` chose, and its loss.
Tensor decoder_head(Tape& tape, const Decoder& decoder, const Tensor& x);

/// The last layer of most decoders: a norm, then `decoder_head`.
void finish_decoder(Tape& tape, const Decoder& decoder, Norm kind, std::string_view norm_name,
                    const Tensor& x);

}  // namespace stepsim::workload
