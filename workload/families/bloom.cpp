#include "workload/families/decoder.hpp"
#include "workload/families/families.hpp"

namespace stepsim::workload {

void trace_bloom(Tape& tape, const Config& config) {
  const double width = config.size(config.first_of({"n_embed", "hidden_size"}), 64);
  const int layers = config.layers(config.first_of({"n_layer", "num_hidden_layers"}), 2);
  const double heads =
      config.divisor(config.first_of({"n_head", "num_attention_heads"}), 8, width, "hidden_size");
  const double hidden_dropout = config.share("hidden_dropout", 0);
  const bool normed_residual = config.flag("apply_residual_connection_post_layernorm", false);
  const Decoder decoder =
      with_ends(config, {.vocabulary = 250880, .width = width, .layers = layers, .tied = true});
  // One baddbmm scales the scores and adds ALiBi's slopes.
  const Attention attention{.heads = heads,
                            .key_value_heads = heads,
                            .causal = true,
                            .dropout = config.share("attention_dropout", 0),
                            .eager_only = true,
                            .scaled = false};

  Tensor x = tape.layer("embedding", LayerRole::stem, {}, [&](const Tensor&) {
    return norm(tape, Norm::layer, "word_embeddings_layernorm",
                embed_tokens(tape, "word_embeddings", decoder, width));
  });
  x = tape.blocks("block", layers, x, [&](Tensor hidden) {
    Tensor normed = norm(tape, Norm::layer, "input_layernorm", hidden);
    Tensor y =
        linear(tape, {"self_attention.query_key_value", 3 * width, true, query_key_value}, normed);
    y = closing_linear(tape, {"self_attention.dense", width, true}, attend(tape, attention, y));
    hidden = dropout_add(tape, y, hidden_dropout, normed_residual ? normed : hidden);
    normed = norm(tape, Norm::layer, "post_attention_layernorm", hidden);
    y = mlp(tape, {"mlp.dense_h_to_4h", 4 * width, true}, Activation::bloom_gelu,
            {"mlp.dense_4h_to_h", width, true}, normed);
    return dropout_add(tape, y, hidden_dropout, normed_residual ? normed : hidden);
  });
  finish_decoder(tape, decoder, Norm::layer, "ln_f", x);
}

}  // namespace stepsim::workload
