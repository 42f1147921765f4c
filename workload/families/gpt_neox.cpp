#include "workload/families/families.hpp"
#include "workload/families/llama.hpp"

namespace stepsim::workload {

void trace_gpt_neox(Tape& tape, const Config& config) {
  const double width = config.size("hidden_size", 6144);
  const int layers = config.layers("num_hidden_layers", 44);
  const double heads = config.divisor("num_attention_heads", 64, width, "hidden_size");
  const double mlp_width = config.size("intermediate_size", 24576);
  const Activation activation = config.activation("hidden_act", Activation::gelu);
  const double hidden_dropout = config.share("hidden_dropout", 0);
  const bool bias = config.flag("attention_bias", true);
  const bool parallel = config.flag("use_parallel_residual", true);
  const Decoder decoder =
      with_ends(config, {.vocabulary = 50432, .width = width, .layers = layers});
  const Attention attention{.heads = heads,
                            .key_value_heads = heads,
                            .causal = true,
                            .rotary_share = read_rotary_share(config, 0.25),
                            .dropout = config.share("attention_dropout", 0)};

  Tensor x = tape.layer("embedding", LayerRole::stem, {}, [&](const Tensor&) {
    const Tensor tokens = embed_tokens(tape, "embed_in", decoder, width);
    rotary_table(tape, tape.recipe().positions(), attention.rotary_share * width / heads);
    return dropout(tape, tokens, hidden_dropout);
  });
  x = tape.blocks("layer", layers, x, [&](const Tensor& hidden) {
    tape.call_modules(2);
    Tensor y = norm(tape, Norm::layer, "input_layernorm", hidden);
    y = attend(tape, attention,
               linear(tape, {"attention.query_key_value", 3 * width, bias, query_key_value}, y));
    const Tensor sum = dropout_add(tape, closing_linear(tape, {"attention.dense", width, bias}, y),
                                   hidden_dropout, hidden);
    y = norm(tape, Norm::layer, "post_attention_layernorm", parallel ? hidden : sum);
    y = mlp(tape, {"mlp.dense_h_to_4h", mlp_width, true}, activation,
            {"mlp.dense_4h_to_h", width, true}, y);
    return dropout_add(tape, y, hidden_dropout, sum);
  });
  finish_decoder(tape, decoder, Norm::layer, "final_layer_norm", x);
}

}  // namespace stepsim::workload
