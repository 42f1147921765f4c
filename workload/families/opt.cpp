#include "workload/families/decoder.hpp"
#include "workload/families/families.hpp"

namespace stepsim::workload {

void trace_opt(Tape& tape, const Config& config) {
  const double width = config.size("hidden_size", 768);
  const double word_width = config.size("word_embed_proj_dim", width);
  const int layers = config.layers("num_hidden_layers", 12);
  const double heads = config.divisor("num_attention_heads", 12, width, "hidden_size");
  const double mlp_width = config.size("ffn_dim", 3072);
  const Activation activation = config.activation("activation_function", Activation::relu);
  const double residual_dropout = config.share("dropout", 0.1);
  const bool bias = config.flag("enable_bias", true);
  const bool norm_first = config.flag("do_layer_norm_before", true);
  const Norm kind =
      config.flag("layer_norm_elementwise_affine", true) ? Norm::layer : Norm::layer_unweighted;
  const Decoder decoder =
      with_ends(config, {.vocabulary = 50272, .width = word_width, .layers = layers, .tied = true});
  const Attention attention{.heads = heads,
                            .key_value_heads = heads,
                            .causal = true,
                            .dropout = config.share("attention_dropout", 0)};
  const auto residual = [&](std::string_view norm_name, const Tensor& hidden, auto sublayer) {
    const Tensor y = sublayer(norm_first ? norm(tape, kind, norm_name, hidden) : hidden);
    const Tensor sum = dropout_add(tape, y, residual_dropout, hidden);
    return norm_first ? sum : norm(tape, kind, norm_name, sum);
  };

  Tensor x = tape.layer("embedding", LayerRole::stem, {}, [&](const Tensor&) {
    Tensor tokens = embed_tokens(tape, "embed_tokens", decoder, width);
    const double positions = config.size("max_position_embeddings", 2048) + 2;
    const Tensor places = embedding(tape, {"embed_positions", positions, width}, tokens.rows);
    if (word_width != width) tokens = linear(tape, {"project_in", width}, tokens);
    return add(tape, tokens, places);
  });
  x = tape.blocks("decoder layer", layers, x, [&](Tensor hidden) {
    hidden = residual("self_attn_layer_norm", hidden, [&](const Tensor& y) {
      const Tensor query = scale(tape, linear(tape, {"self_attn.q_proj", width, bias}, y));
      const Tensor key = linear(tape, {"self_attn.k_proj", width, bias}, y);
      const Tensor value = linear(tape, {"self_attn.v_proj", width, bias}, y);
      return closing_linear(tape, {"self_attn.out_proj", width, bias},
                            attend(tape, attention, query, key, value));
    });
    return residual("final_layer_norm", hidden, [&](const Tensor& y) {
      return mlp(tape, {"fc1", mlp_width, bias}, activation, {"fc2", width, bias}, y);
    });
  });
  tape.layer("head", LayerRole::head, x, [&](Tensor y) {
    if (norm_first && !config.flag("_remove_final_layer_norm", false))
      y = norm(tape, kind, "final_layer_norm", y);
    if (word_width != width) y = linear(tape, {"project_out", word_width}, y);
    return decoder_head(tape, decoder, y);
  });
  tape.workload().width = width;
}

}  // namespace stepsim::workload
