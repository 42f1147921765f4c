#include "workload/families/decoder.hpp"
#include "workload/families/families.hpp"

namespace stepsim::workload {

void trace_falcon(Tape& tape, const Config& config) {
  const double width = config.size(config.first_of({"n_embed", "hidden_size"}), 4544);
  const int layers = config.layers(config.first_of({"num_hidden_layers", "n_layer"}), 32);
  const double heads =
      config.divisor(config.first_of({"num_attention_heads", "n_head"}), 71, width, "hidden_size");
  const double mlp_width = config.size("ffn_hidden_size", 4 * width);
  const Activation activation = config.activation("activation", Activation::gelu);
  const double hidden_dropout = config.share("hidden_dropout", 0);
  const bool bias = config.flag("bias", false);
  const bool newer = config.flag("new_decoder_architecture", false);
  const bool parallel = newer || config.flag("parallel_attn", true);
  const bool two_norms = !parallel || (newer && config.size("num_ln_in_parallel_attn", 2) == 2);
  double key_value_heads = config.flag("multi_query", true) ? 1 : heads;
  if (newer) key_value_heads = config.divisor("num_kv_heads", heads, heads, "num_attention_heads");
  const double key_width = key_value_heads * width / heads;
  const Decoder decoder =
      with_ends(config, {.vocabulary = 65024, .width = width, .layers = layers, .tied = true});
  const Attention attention{.heads = heads,
                            .key_value_heads = key_value_heads,
                            .causal = true,
                            .rotary_share = config.flag("alibi", false) ? 0.0 : 1.0,
                            .dropout = config.share("attention_dropout", 0)};

  Tensor x = tape.layer("embedding", LayerRole::stem, {}, [&](const Tensor&) {
    const Tensor tokens = embed_tokens(tape, "word_embeddings", decoder, key_width);
    rotary_table(tape, tape.recipe().positions(), width / heads);
    return tokens;
  });
  x = tape.blocks("decoder layer", layers, x, [&](const Tensor& hidden) {
    Tensor normed = norm(tape, Norm::layer, "input_layernorm", hidden);
    Tensor y = linear(
        tape, {"self_attention.query_key_value", width + 2 * key_width, bias, query_key_value},
        normed);
    y = closing_linear(tape, {"self_attention.dense", width, bias}, attend(tape, attention, y));
    const Tensor sum = dropout_add(tape, y, parallel ? 0 : attention.dropout, hidden);
    if (two_norms) normed = norm(tape, Norm::layer, "ln_mlp", parallel ? hidden : sum);
    y = mlp(tape, {"mlp.dense_h_to_4h", mlp_width, bias}, activation,
            {"mlp.dense_4h_to_h", width, bias}, normed);
    return dropout_add(tape, y, hidden_dropout, sum);
  });
  finish_decoder(tape, decoder, Norm::layer, "ln_f", x);
}

}  // namespace stepsim::workload
