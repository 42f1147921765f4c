#include "workload/families/families.hpp"
#include "workload/families/llama.hpp"

namespace stepsim::workload {

void trace_phi(Tape& tape, const Config& config) {
  const Llama model = read_llama_keys(
      config, {.decoder = {.vocabulary = 51200, .width = 2048, .layers = 24, .head_bias = true},
               .mlp_width = 8192,
               .heads = 32,
               .activation = Activation::gelu_new});
  const double width = model.decoder.width;
  const double key_width = model.key_value_heads * model.head_size;
  const double residual_dropout = config.share("resid_pdrop", 0);
  const bool query_key_norms = config.flag("qk_layernorm", false);
  const Attention attention{.heads = model.heads,
                            .key_value_heads = model.key_value_heads,
                            .causal = true,
                            .rotary_share = read_rotary_share(config, 0.5),
                            .dropout = model.attention_dropout};
  const auto by_head = [&](std::string_view name, const Tensor& y) {
    if (!query_key_norms) return y;
    return norm(tape, Norm::layer, name, y.reshaped(model.head_size)).reshaped(y.width);
  };

  Tensor x = tape.layer("embedding", LayerRole::stem, {}, [&](const Tensor&) {
    const Tensor tokens = embed_tokens(tape, "embed_tokens", model.decoder, key_width);
    rotary_table(tape, tape.recipe().positions(), attention.rotary_share * model.head_size);
    return dropout(tape, tokens, config.share("embd_pdrop", 0));
  });
  x = tape.blocks("decoder layer", model.decoder.layers, x, [&](const Tensor& hidden) {
    tape.call_modules(2);
    const Tensor y = norm(tape, Norm::layer, "input_layernorm", hidden);
    const Tensor query = by_head(
        "q_layernorm", linear(tape, {"self_attn.q_proj", model.heads * model.head_size, true}, y));
    const Tensor key =
        by_head("k_layernorm", linear(tape, {"self_attn.k_proj", key_width, true}, y));
    const Tensor value = linear(tape, {"self_attn.v_proj", key_width, true}, y);
    const Tensor context = attend(tape, attention, query, key, value);
    const Tensor attended = dropout(
        tape, closing_linear(tape, {"self_attn.dense", width, true}, context), residual_dropout);
    const Tensor fed = mlp(tape, {"mlp.fc1", model.mlp_width, true}, model.activation,
                           {"mlp.fc2", width, true}, y);
    return add(tape, dropout_add(tape, fed, residual_dropout, attended), hidden);
  });
  finish_decoder(tape, model.decoder, Norm::layer, "final_layernorm", x);
}

}  // namespace stepsim::workload
