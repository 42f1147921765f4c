// The keys that Llama's relatives share, and the configs of Llama, Mistral, Mixtral, Phi-3 and GLM.
#include <fmt/format.h>

#include <algorithm>

#include "workload/families/llama.hpp"

namespace stepsim::workload {

Llama read_llama_keys(const Config& config, Llama defaults) {
  Llama model = defaults;
  Decoder& decoder = model.decoder = with_ends(config, defaults.decoder);
  decoder.width = config.size("hidden_size", decoder.width);
  decoder.layers = config.layers("num_hidden_layers", decoder.layers);
  model.mlp_width = config.size("intermediate_size", model.mlp_width);

  if (model.head_size > 0 || config.has("head_dim")) {
    model.heads = config.size("num_attention_heads", model.heads);
  } else {
    model.heads = config.divisor("num_attention_heads", model.heads, decoder.width, "hidden_size");
    model.head_size = decoder.width / model.heads;
  }
  model.head_size = config.size("head_dim", model.head_size);
  const bool ungrouped = model.key_value_heads == 0 || config.is_null("num_key_value_heads");
  model.key_value_heads =
      config.divisor("num_key_value_heads", ungrouped ? model.heads : model.key_value_heads,
                     model.heads, "num_attention_heads");
  model.activation = config.activation("hidden_act", model.activation);
  model.attention_dropout = config.share("attention_dropout", 0);
  return model;
}

void read_attention_bias(const Config& config, Llama& model) {
  model.query_key_value_bias = model.output_bias = config.flag("attention_bias", false);
}

void read_window(const Config& config, double window, int windowed_layers, Llama& model) {
  model.window = config.size_or_zero("sliding_window", window);
  if (config.has("layer_types")) {
    windowed_layers =
        static_cast<int>(std::ranges::count(config.texts("layer_types"), "sliding_attention"));
  }
  model.windowed_layers =
      model.window > 0 ? std::clamp(windowed_layers, 0, model.decoder.layers) : 0;
}

double read_rotary_share(const Config& config, double absent) {
  return config.share(config.first_of({"partial_rotary_factor", "rotary_pct",
                                       "rope_parameters.partial_rotary_factor"}),
                      absent);
}

double read_experts_per_token(const Config& config, double absent, double experts) {
  const double per_token = config.size("num_experts_per_tok", absent);
  if (per_token <= experts) return per_token;
  config.refuse("num_experts_per_tok",
                fmt::format("a token can't go to {} of {} experts", per_token, experts),
                fmt::format("give at most {}", experts));
}

Llama read_llama(const Config& config) {
  Llama model =
      read_llama_keys(config, {.decoder = {.vocabulary = 32000, .width = 4096, .layers = 32},
                               .mlp_width = 11008,
                               .heads = 32});
  read_attention_bias(config, model);
  model.mlp_bias = config.flag("mlp_bias", false);
  return model;
}

Llama read_mistral(const Config& config) {
  Llama model =
      read_llama_keys(config, {.decoder = {.vocabulary = 32000, .width = 4096, .layers = 32},
                               .mlp_width = 14336,
                               .heads = 32,
                               .key_value_heads = 8});
  read_window(config, 4096, model.decoder.layers, model);
  return model;
}

Llama read_mixtral(const Config& config) {
  Llama model = read_mistral(config);
  read_window(config, 0, model.decoder.layers, model);
  const double count = config.size(config.first_of({"num_local_experts", "num_experts"}), 8);
  model.experts = {count, read_experts_per_token(config, 2, count), model.mlp_width};
  model.expert_layers = model.decoder.layers;
  return model;
}

Llama read_phi3(const Config& config) {
  Llama model =
      read_llama_keys(config, {.decoder = {.vocabulary = 32064, .width = 3072, .layers = 32},
                               .mlp_width = 8192,
                               .heads = 32,
                               .fused_query_key_value = true,
                               .fused_gate_up = true});
  model.rotary_share = read_rotary_share(config, 1);
  model.residual_dropout = config.share("resid_pdrop", 0);
  read_window(config, 0, model.decoder.layers, model);
  return model;
}

Llama read_glm(const Config& config) {
  Llama model =
      read_llama_keys(config, {.decoder = {.vocabulary = 151552, .width = 4096, .layers = 40},
                               .mlp_width = 13696,
                               .heads = 32,
                               .key_value_heads = 2,
                               .head_size = 128,
                               .fused_gate_up = true});
  model.rotary_share = read_rotary_share(config, 0.5);
  model.query_key_value_bias = config.flag("attention_bias", true);
  return model;
}

Llama read_glm4(const Config& config) {
  Llama model = read_glm(config);
  model.output_norms = true;
  return model;
}

}  // namespace stepsim::workload
