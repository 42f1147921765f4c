#include <algorithm>

#include "workload/families/families.hpp"
#include "workload/families/llama.hpp"

namespace stepsim::workload {
namespace {

/// Multi-head latent attention: queries, keys and values are expanded from narrow projections.
struct LatentAttention {
  double heads;
  double query_rank;  ///< Zero for a plain projection.
  double key_value_rank;
  double plain_size;  ///< The part of a query or key that is not rotated.
  double rotary_size;
  double value_size;
  double dropout;
  bool bias;
};

/// The narrow projections are whole on each GPU.
Tensor compress(Tape& tape, std::string_view name, double width, bool bias, const Tensor& x) {
  return linear(tape, {.name = name, .width = width, .bias = bias, .cut = Cut::nowhere}, x);
}

Tensor project_queries(Tape& tape, const LatentAttention& latent, const Tensor& x) {
  const double width = latent.heads * (latent.plain_size + latent.rotary_size);
  if (latent.query_rank == 0) return linear(tape, {"self_attn.q_proj", width}, x);
  const Tensor narrow = compress(tape, "self_attn.q_a_proj", latent.query_rank, latent.bias, x);
  return linear(tape, {"self_attn.q_b_proj", width, false, "q_proj"},
                norm(tape, Norm::rms, "q_a_layernorm", narrow));
}

Tensor self_attention(Tape& tape, const LatentAttention& latent, const Tensor& x) {
  const double heads = latent.heads / tape.parts();
  const double key_size = latent.plain_size + latent.rotary_size;
  const double positions = tape.recipe().positions();
  const auto queries = split(tape, project_queries(tape, latent, x).reshaped(key_size),
                             {latent.plain_size, latent.rotary_size});

  const Tensor both = compress(tape, "self_attn.kv_a_proj_with_mqa",
                               latent.key_value_rank + latent.rotary_size, latent.bias, x);
  const auto narrow = split(tape, both, {latent.key_value_rank, latent.rotary_size});
  const Linear expand{"self_attn.kv_b_proj", latent.heads * (latent.plain_size + latent.value_size),
                      false, "k_proj v_proj"};
  const Tensor wide = linear(tape, expand, norm(tape, Norm::rms, "kv_a_layernorm", narrow[0]));
  const auto keys_values =
      split(tape, wide, {heads * latent.plain_size, heads * latent.value_size});

  const Tensor query =
      concatenate(tape, queries[0], rotate(tape, queries[1], positions)).reshaped(heads * key_size);
  // All heads share one rotated key.
  const Tensor key = concatenate(tape, keys_values[0], rotate(tape, narrow[1], positions), query);
  const Attention attention{.heads = latent.heads,
                            .key_value_heads = latent.heads,
                            .causal = true,
                            .dropout = latent.dropout};
  return closing_linear(tape, {"self_attn.o_proj", x.width, latent.bias},
                        attend(tape, attention, query, key, keys_values[1]));
}

Experts read_experts(const Config& config) {
  const double count = config.size(config.first_of({"n_routed_experts", "num_local_experts"}), 256);
  const double width = config.size("moe_intermediate_size", 2048);
  return {.count = count,
          .per_token = read_experts_per_token(config, 8, count),
          .width = width,
          .shared_width = width * config.size_or_zero("n_shared_experts", 1),
          .group_routing = true};
}

}  // namespace

void trace_deepseek_v3(Tape& tape, const Config& config) {
  const int layers = config.layers("num_hidden_layers", 61);
  const int dense_layers =
      std::min(layers, static_cast<int>(config.size_or_zero("first_k_dense_replace", 3)));
  const double mlp_width = config.size("intermediate_size", 18432);
  const Activation activation = config.activation("hidden_act", Activation::silu);
  const Experts experts = read_experts(config);
  const Decoder decoder = with_ends(
      config, {.vocabulary = 129280, .width = config.size("hidden_size", 7168), .layers = layers});
  const LatentAttention latent{.heads = config.size("num_attention_heads", 128),
                               .query_rank = config.size_or_zero("q_lora_rank", 1536),
                               .key_value_rank = config.size("kv_lora_rank", 512),
                               .plain_size = config.size("qk_nope_head_dim", 128),
                               .rotary_size = config.size("qk_rope_head_dim", 64),
                               .value_size = config.size("v_head_dim", 128),
                               .dropout = config.share("attention_dropout", 0),
                               .bias = config.flag("attention_bias", false)};

  Tensor x = tape.layer("embedding", LayerRole::stem, {}, [&](const Tensor&) {
    const double mean_size = (latent.plain_size + latent.rotary_size + latent.value_size) / 2;
    const Tensor tokens = embed_tokens(tape, "embed_tokens", decoder, latent.heads * mean_size);
    rotary_table(tape, tape.recipe().positions(), latent.rotary_size);
    return tokens;
  });
  for (const bool dense : {true, false}) {
    x = tape.blocks(
        "decoder layer", dense ? dense_layers : layers - dense_layers, x, [&](Tensor hidden) {
          hidden =
              add(tape, hidden,
                  self_attention(tape, latent, norm(tape, Norm::rms, "input_layernorm", hidden)));
          const Tensor y = norm(tape, Norm::rms, "post_attention_layernorm", hidden);
          return add(tape, hidden,
                     dense ? gated_mlp(tape, mlp_width, activation, false, y)
                           : mixture_of_experts(tape, experts, activation, y));
        });
  }
  finish_decoder(tape, decoder, Norm::rms, "norm", x);
}

}  // namespace stepsim::workload
