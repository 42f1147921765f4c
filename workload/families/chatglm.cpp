#include "workload/families/decoder.hpp"
#include "workload/families/families.hpp"

namespace stepsim::workload {
namespace {

/// ChatGLM-6B: LayerNorm, a residual scaled after the norm, and only eager attention.
void trace_first(Tape& tape, const Config& config, double width, int layers, double heads) {
  const double mlp_width = config.size("inner_hidden_size", 16384);
  const Decoder decoder =
      with_ends(config, {.vocabulary = 130528, .width = width, .layers = layers, .tied = true});
  const Attention attention{.heads = heads,
                            .key_value_heads = heads,
                            .causal = true,
                            .rotary_share = 1,
                            .eager_only = true};

  Tensor x = tape.layer("embedding", LayerRole::stem, {}, [&](const Tensor&) {
    return embed_tokens(tape, "word_embeddings", decoder, width);
  });
  x = tape.blocks("block", layers, x, [&](const Tensor& hidden) {
    Tensor normed = norm(tape, Norm::layer, "input_layernorm", hidden);
    Tensor y =
        linear(tape, {"attention.query_key_value", 3 * width, true, query_key_value}, normed);
    y = closing_linear(tape, {"attention.dense", width, true}, attend(tape, attention, y));
    normed = norm(tape, Norm::layer, "post_attention_layernorm", add(tape, scale(tape, normed), y));
    y = mlp(tape, {"mlp.dense_h_to_4h", mlp_width, true}, Activation::gelu,
            {"mlp.dense_4h_to_h", width, true}, normed);
    return add(tape, scale(tape, normed), y);
  });
  finish_decoder(tape, decoder, Norm::layer, "final_layernorm", x);
}

/// ChatGLM2, ChatGLM3 and GLM-4 as first released.
void trace_later(Tape& tape, const Config& config, double width, int layers, double heads) {
  const double head_size = config.size("kv_channels", 128);
  const double mlp_width = config.size("ffn_hidden_size", 13696);
  const double groups =
      config.flag("multi_query_attention", false)
          ? config.divisor("multi_query_group_num", 1, heads, "num_attention_heads")
          : heads;
  const bool bias = config.flag("add_bias_linear", false);
  const Linear fused{"self_attention.query_key_value", (heads + 2 * groups) * head_size,
                     bias || config.flag("add_qkv_bias", false), query_key_value};
  const double hidden_dropout = config.share("hidden_dropout", 0);
  const Norm kind = config.flag("rmsnorm", true) ? Norm::rms : Norm::layer;
  Decoder decoder = with_ends(config, {.vocabulary = 65024, .width = width, .layers = layers});
  decoder.vocabulary = config.size("padded_vocab_size", decoder.vocabulary);
  const Attention attention{.heads = heads,
                            .key_value_heads = groups,
                            .causal = true,
                            .rotary_share = 0.5,
                            .dropout = config.share("attention_dropout", 0)};

  Tensor x = tape.layer("embedding", LayerRole::stem, {}, [&](const Tensor&) {
    const Tensor tokens = embed_tokens(tape, "word_embeddings", decoder, groups * head_size);
    rotary_table(tape, tape.recipe().positions(), head_size / 2);
    return tokens;
  });
  x = tape.blocks("block", layers, x, [&](Tensor hidden) {
    Tensor y =
        attend(tape, attention, linear(tape, fused, norm(tape, kind, "input_layernorm", hidden)));
    hidden = dropout_add(tape, closing_linear(tape, {"self_attention.dense", width, bias}, y),
                         hidden_dropout, hidden);
    y = norm(tape, kind, "post_attention_layernorm", hidden);
    y = gated_pair(tape, {"mlp.dense_h_to_4h", 2 * mlp_width, bias, gate_and_up}, Activation::silu,
                   y);
    y = closing_linear(tape, {"mlp.dense_4h_to_h", width, bias}, y);
    return dropout_add(tape, y, hidden_dropout, hidden);
  });
  tape.layer("head", LayerRole::head, x, [&](const Tensor& y) {
    const bool normed = config.flag("post_layer_norm", true);
    return decoder_head(tape, decoder, normed ? norm(tape, kind, "final_layernorm", y) : y);
  });
}

}  // namespace

bool is_first_chatglm(const Config& config) {
  return config.has("inner_hidden_size") || config.has("position_encoding_2d");
}

void trace_chatglm(Tape& tape, const Config& config) {
  const double width = config.size("hidden_size", 4096);
  const int layers = config.layers(config.first_of({"num_layers", "num_hidden_layers"}), 28);
  if (is_first_chatglm(config)) {
    trace_first(tape, config, width, layers,
                config.divisor("num_attention_heads", 32, width, "hidden_size"));
  } else {
    trace_later(tape, config, width, layers, config.size("num_attention_heads", 32));
  }
}

}  // namespace stepsim::workload
