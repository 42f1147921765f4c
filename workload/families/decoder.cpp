#include "workload/families/decoder.hpp"

#include "workload/nn/loss.hpp"

namespace stepsim::workload {
namespace {

/// Transformers numbers the positions and looks for packed sequences in ten tiny kernels. For
/// eager attention ten more build the causal mask.
void positions_and_mask(Tape& tape) {
  const Recipe& recipe = tape.recipe();
  if (tape.fusion().pointwise) return;
  const double length = recipe.positions();
  tape.run({.name = "arange", .count = recipe.fused_attention ? 10.0 : 19.0}, {},
           {length, 1, DType::int64});
  if (!recipe.fused_attention)
    tape.strided("where", {}, {recipe.batch * length, length, recipe.weights});
}

}  // namespace

Decoder with_ends(const Config& config, Decoder decoder) {
  decoder.vocabulary = config.size("vocab_size", decoder.vocabulary);
  decoder.tied = config.flag("tie_word_embeddings", decoder.tied);
  decoder.head = config.head({Head::language_model, Head::sequence_classification,
                              Head::token_classification, Head::question_answering});
  if (decoder.head != Head::language_model) decoder.labels = config.labels();
  return decoder;
}

double token_batch(Tape& tape) {
  const double tokens = tape.recipe().batch * tape.recipe().positions();
  tape.workload().input += Bytes{3 * tokens * bytes_of(DType::int64)};
  return tokens;
}

Tensor embed_tokens(Tape& tape, std::string_view name, const Decoder& decoder,
                    double key_value_width) {
  tape.workload().width = decoder.width;
  prefix_encoder(tape, decoder.layers, key_value_width);
  positions_and_mask(tape);
  const bool lent = decoder.tied && decoder.head == Head::language_model;
  return as_model_input(tape, word_embedding(tape, {name, decoder.vocabulary, decoder.width, lent},
                                             token_batch(tape)));
}

Tensor decoder_head(Tape& tape, const Decoder& decoder, const Tensor& x) {
  if (decoder.head == Head::language_model) {
    const Linear output{.name = "lm_head",
                        .width = decoder.vocabulary,
                        .bias = decoder.head_bias,
                        .tied = decoder.tied};
    return vocabulary_loss(tape, {.output = output, .soft_capped = decoder.soft_capped}, x);
  }
  if (decoder.head == Head::sequence_classification) {
    const Tensor scores =
        linear(tape, {.name = "score", .width = decoder.labels, .exempt = true}, x);
    return classification_loss(tape, slice(tape, scores, tape.recipe().batch, scores.width));
  }
  const bool spans = decoder.head == Head::question_answering;
  const Linear output{.name = spans ? "qa_outputs" : "score",
                      .width = spans ? 2 : decoder.labels,
                      .bias = true,
                      .exempt = true};
  return classification_loss(tape, linear(tape, output, dropout(tape, x, spans ? 0 : 0.1)));
}

void finish_decoder(Tape& tape, const Decoder& decoder, Norm kind, std::string_view norm_name,
                    const Tensor& x) {
  tape.layer("head", LayerRole::head, x, [&](const Tensor& hidden) {
    return decoder_head(tape, decoder, norm(tape, kind, norm_name, hidden));
  });
}

}  // namespace stepsim::workload
