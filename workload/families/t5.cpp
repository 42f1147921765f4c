#include <fmt/format.h>

#include "workload/families/decoder.hpp"
#include "workload/families/families.hpp"
#include "workload/nn/loss.hpp"

namespace stepsim::workload {
namespace {

struct T5 {
  double width;
  double heads;
  double inner_width;  ///< Of all heads.
  double mlp_width;
  double buckets;
  double dropout;
  bool gated = false;
  Activation activation = Activation::relu;
};

T5 read_t5(const Config& config) {
  const double heads = config.size(config.first_of({"num_heads", "num_attention_heads"}), 8);
  T5 model{.width = config.size(config.first_of({"d_model", "hidden_size"}), 512),
           .heads = heads,
           .inner_width = heads * config.size(config.first_of({"d_kv", "head_dim"}), 64),
           .mlp_width = config.size("d_ff", 2048),
           .buckets = config.size("relative_attention_num_buckets", 32),
           .dropout = config.share("dropout_rate", 0.1)};
  const std::string_view kind = config.text("feed_forward_proj", "relu");
  model.gated = kind.starts_with("gated-");
  const std::string_view function = model.gated ? kind.substr(kind.find('-') + 1) : kind;
  if (kind == "gated-gelu" || function == "gelu_new") {
    model.activation = Activation::gelu_new;
  } else if (function == "gelu" || function == "silu") {
    model.activation = function == "gelu" ? Activation::gelu : Activation::silu;
  } else if (function != "relu") {
    config.refuse("feed_forward_proj", fmt::format("unknown feed-forward layer \"{}\"", kind),
                  "use relu, gelu or silu, with or without \"gated-\" before it");
  }
  return model;
}

/// `memory` is what keys and values come from: the encoder's output, or nothing for `x` itself.
Tensor attention_sublayer(Tape& tape, const T5& model, const Attention& attention, const Tensor& x,
                          const Tensor& memory) {
  tape.call_modules(2);
  const Tensor y = norm(tape, Norm::t5_rms, "layer_norm", x);
  const Tensor query = linear(tape, {"q", model.inner_width}, y);
  const Tensor key = linear(tape, {"k", model.inner_width}, memory.exists() ? memory : y);
  const Tensor value = linear(tape, {"v", model.inner_width}, memory.exists() ? memory : y);
  return dropout_add(
      tape, closing_linear(tape, {"o", model.width}, attend(tape, attention, query, key, value)),
      model.dropout, x);
}

Tensor feed_forward(Tape& tape, const T5& model, const Tensor& x) {
  tape.call_modules(4);
  const Tensor y = norm(tape, Norm::t5_rms, "layer_norm", x);
  Tensor inner = linear(tape, {model.gated ? "wi_0" : "wi", model.mlp_width}, y);
  inner = model.gated ? activate_gated(tape, model.activation, inner,
                                       linear(tape, {"wi_1", model.mlp_width}, y))
                      : activate(tape, model.activation, inner);
  return dropout_add(tape,
                     closing_linear(tape, {"wo", model.width}, dropout(tape, inner, model.dropout)),
                     model.dropout, x);
}

/// The encoder, or with its `memory` the decoder. The first block makes the position bias for all.
Tensor stack(Tape& tape, const T5& model, int layers, Tensor x, const Tensor& memory) {
  const bool decodes = memory.exists();
  const double length = x.rows / tape.recipe().batch;
  const Attention plain{.heads = model.heads,
                        .key_value_heads = model.heads,
                        .dropout = model.dropout,
                        .takes_prefix = false,
                        .scaled = false};
  Tensor bias;
  for (const bool first : {true, false}) {
    x = tape.blocks(
        decodes ? "decoder block" : "encoder block", first ? 1 : layers - 1, x, [&](Tensor hidden) {
          if (first) {
            bias = embedding(tape,
                             {"relative_attention_bias", model.buckets, model.heads / tape.parts()},
                             length * length);
            tape.lend(bias);
          }
          Attention self = plain;
          self.takes_prefix = decodes;
          self.bias = first ? bias : tape.borrow(bias, bias.requires_grad());
          hidden = attention_sublayer(tape, model, self, hidden, {});
          if (decodes)
            hidden = attention_sublayer(tape, model, plain, hidden,
                                        tape.borrow(memory, memory.requires_grad()));
          return feed_forward(tape, model, hidden);
        });
  }
  return x;
}

Tensor final_norm(Tape& tape, const T5& model, const Tensor& x) {
  return dropout(tape, norm(tape, Norm::t5_rms, "final_layer_norm", x), model.dropout);
}

}  // namespace

void trace_t5(Tape& tape, const Config& config) {
  const Recipe& recipe = tape.recipe();
  const T5 model = read_t5(config);
  const int layers = config.layers(config.first_of({"num_layers", "num_hidden_layers"}), 6);
  const int decoder_layers = config.layers("num_decoder_layers", layers);
  const Decoder ends = with_ends(config, {.vocabulary = 32128, .width = model.width, .tied = true});
  const bool decodes = ends.head != Head::token_classification;
  // The other heads feed the decoder the input, shifted.
  const double target_len = ends.head == Head::language_model ? recipe.target_len : recipe.seq_len;
  tape.workload().width = model.width;

  Tensor x = tape.layer("embedding", LayerRole::stem, {}, [&](const Tensor&) {
    const Tensor tokens =
        word_embedding(tape, {"shared", ends.vocabulary, model.width, decodes}, token_batch(tape));
    return dropout(tape, as_model_input(tape, tokens), model.dropout);
  });
  x = stack(tape, model, layers, x, {});

  if (decodes) {
    Tensor memory;
    x = tape.layer("decoder embedding", LayerRole::stem, x, [&](const Tensor& encoded) {
      memory = final_norm(tape, model, encoded);
      tape.lend(memory);
      tape.hold(memory);
      prefix_encoder(tape, decoder_layers, model.inner_width);
      const Embedding shared{
          .name = "embed_tokens", .entries = ends.vocabulary, .width = model.width, .tied = true};
      return dropout(tape,
                     as_model_input(tape, word_embedding(tape, shared, recipe.batch * target_len)),
                     model.dropout);
    });
    x = stack(tape, model, decoder_layers, x, memory);
  }

  tape.layer("head", LayerRole::head, x, [&](const Tensor& hidden) {
    Tensor y = final_norm(tape, model, hidden);
    if (ends.head == Head::language_model) {
      const Linear output{.name = "lm_head", .width = ends.vocabulary, .tied = ends.tied};
      return vocabulary_loss(tape, {.output = output, .causal = false},
                             ends.tied ? scale(tape, y) : y);
    }
    if (ends.head != Head::sequence_classification) return decoder_head(tape, ends, y);
    y = tanh(tape,
             linear(tape, {"dense", model.width, true}, slice(tape, y, recipe.batch, y.width)));
    return classification_loss(
        tape,
        linear(tape, {.name = "out_proj", .width = ends.labels, .bias = true, .exempt = true}, y));
  });
}

}  // namespace stepsim::workload
