#include "workload/families/llama.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"

namespace stepsim::workload {
namespace {

Tensor self_attention(Tape& tape, const Llama& model, double window, const Tensor& x) {
  const Attention attention{.heads = model.heads,
                            .key_value_heads = model.key_value_heads,
                            .causal = true,
                            .window = window,
                            .rotary_share = model.rotary_share,
                            .dropout = model.attention_dropout,
                            .soft_capped = model.soft_capped_scores};
  const double query_width = model.heads * model.head_size;
  const double key_width = model.key_value_heads * model.head_size;
  const bool bias = model.query_key_value_bias;
  const auto project = [&](std::string_view name, double width, std::string_view norm_name) {
    const Tensor y = linear(tape, {name, width, bias}, x);
    if (!model.query_key_norms || norm_name.empty()) return y;
    return norm(tape, model.norm, norm_name, y.reshaped(model.head_size)).reshaped(y.width);
  };

  Tensor context;
  if (model.fused_query_key_value || (tape.fusion().projections && !model.query_key_norms)) {
    const Linear fused{"self_attn.qkv_proj", query_width + 2 * key_width, bias, query_key_value};
    context = attend(tape, attention, linear(tape, fused, x));
  } else {
    const Tensor query = project("self_attn.q_proj", query_width, "q_norm");
    const Tensor key = project("self_attn.k_proj", key_width, "k_norm");
    context = attend(tape, attention, query, key, project("self_attn.v_proj", key_width, {}));
  }
  return closing_linear(tape, {"self_attn.o_proj", x.width, model.output_bias}, context);
}

Tensor feed_forward(Tape& tape, const Llama& model, bool sparse, const Tensor& x) {
  if (sparse) return mixture_of_experts(tape, model.experts, model.activation, x);
  if (!model.fused_gate_up)
    return gated_mlp(tape, model.mlp_width, model.activation, model.mlp_bias, x);
  tape.call_modules(1);
  const Linear both{"mlp.gate_up_proj", 2 * model.mlp_width, false, gate_and_up};
  return closing_linear(tape, {"mlp.down_proj", x.width},
                        gated_pair(tape, both, model.activation, x));
}

Tensor block(Tape& tape, const Llama& model, double window, bool sparse, Tensor x) {
  Tensor y = self_attention(tape, model, window, norm(tape, model.norm, "input_layernorm", x));
  if (model.output_norms) y = norm(tape, model.norm, "post_self_attn_layernorm", y);
  x = dropout_add(tape, y, model.residual_dropout, x);

  y = feed_forward(tape, model, sparse, norm(tape, model.norm, "post_attention_layernorm", x));
  if (model.output_norms) y = norm(tape, model.norm, "post_feedforward_layernorm", y);
  return dropout_add(tape, y, model.residual_dropout, x);
}

Tensor scatter_images(Tape& tape, const Tensor& tokens, const Tensor& features) {
  if (features.rows > tokens.rows) {
    const double batch = tape.recipe().batch;
    throw InputError(
        "training.seq_len",
        fmt::format("a sample's images take {} tokens, more than its {}", features.rows / batch,
                    tokens.rows / batch),
        "raise seq_len, which counts the image tokens too, or use fewer or smaller images");
  }
  const Tensor mask = tape.reduce("sum", {}, tokens.with_width(1).as(DType::boolean));
  tape.host_waits();
  const Tensor merged = tape.strided("masked_scatter", {tokens, features, mask}, tokens);
  return tape.derive(merged, {tokens, features}, [&](const Tensor& grad) {
    for (const Tensor& input : {tokens, features}) {
      if (input.requires_grad())
        tape.pass_back(input, tape.strided("masked_select", {grad, mask}, input));
    }
  });
}

}  // namespace

void trace_llama(Tape& tape, const Llama& model, const Tensor& image_features) {
  const Decoder& decoder = model.decoder;
  Tensor x = tape.layer("embedding", LayerRole::stem, image_features, [&](const Tensor& features) {
    Tensor y = embed_tokens(tape, "embed_tokens", decoder, model.key_value_heads * model.head_size);
    if (model.scaled_embedding) y = scale(tape, y);
    if (features.exists()) y = scatter_images(tape, y, features);
    rotary_table(tape, tape.recipe().positions(), model.head_size * model.rotary_share);
    return y;
  });

  // Layers of one kind are put next to each other: their order changes neither time nor memory.
  int windowed = model.window < tape.recipe().seq_len ? model.windowed_layers : 0;
  for (const bool sparse : {false, true}) {
    const int count = sparse ? model.expert_layers : decoder.layers - model.expert_layers;
    const int narrow = std::min(windowed, count);
    windowed -= narrow;
    x = tape.blocks("decoder layer", narrow, x, [&](const Tensor& input) {
      return block(tape, model, model.window, sparse, input);
    });
    x = tape.blocks("decoder layer", count - narrow, x,
                    [&](const Tensor& input) { return block(tape, model, 0, sparse, input); });
  }
  finish_decoder(tape, decoder, model.norm, "norm", x);
}

}  // namespace stepsim::workload
