#include "workload/families/decoder.hpp"
#include "workload/families/families.hpp"

namespace stepsim::workload {

void trace_gpt2(Tape& tape, const Config& config) {
  const double width = config.size(config.first_of({"n_embd", "hidden_size"}), 768);
  const int layers = config.layers(config.first_of({"n_layer", "num_hidden_layers"}), 12);
  const double heads =
      config.divisor(config.first_of({"n_head", "num_attention_heads"}), 12, width, "n_embd");
  const double positions =
      config.size(config.first_of({"n_positions", "max_position_embeddings"}), 1024);
  const double mlp_width = config.size("n_inner", 4 * width);
  const Activation activation =
      config.activation("activation_function",
                        tape.recipe().transformers_code ? Activation::gelu_new : Activation::gelu);
  const double residual_dropout = config.share("resid_pdrop", 0.1);
  const Decoder decoder =
      with_ends(config, {.vocabulary = 50257, .width = width, .layers = layers, .tied = true});
  const Attention attention{.heads = heads,
                            .key_value_heads = heads,
                            .causal = true,
                            .dropout = config.share("attn_pdrop", 0.1),
                            .fp32_softmax = config.flag("reorder_and_upcast_attn", false)};

  Tensor x = tape.layer("embedding", LayerRole::stem, {}, [&](const Tensor&) {
    const Tensor tokens = embed_tokens(tape, "wte", decoder, width);
    const Tensor places = embedding(tape, {"wpe", positions, width}, tape.recipe().positions());
    return dropout(tape, add(tape, tokens, places), config.share("embd_pdrop", 0.1));
  });
  x = tape.blocks("block", layers, x, [&](Tensor hidden) {
    tape.call_modules(2);
    Tensor y = norm(tape, Norm::layer, "ln_1", hidden);
    y = attend(tape, attention, linear(tape, {"attn.c_attn", 3 * width, true, query_key_value}, y));
    hidden = dropout_add(tape, closing_linear(tape, {"attn.c_proj", width, true}, y),
                         residual_dropout, hidden);
    y = norm(tape, Norm::layer, "ln_2", hidden);
    y = mlp(tape, {"mlp.c_fc", mlp_width, true}, activation, {"mlp.c_proj", width, true}, y);
    return dropout_add(tape, y, residual_dropout, hidden);
  });
  finish_decoder(tape, decoder, Norm::layer, "ln_f", x);
}

}  // namespace stepsim::workload
