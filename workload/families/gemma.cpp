#include "workload/families/llama.hpp"

namespace stepsim::workload {
namespace {

Llama read_any_gemma(const Config& config, Llama defaults) {
  defaults.decoder.tied = true;
  defaults.head_size = 256;
  defaults.activation = Activation::gelu;
  defaults.norm = Norm::gemma_rms;
  defaults.scaled_embedding = true;
  Llama model = read_llama_keys(config, defaults);
  read_attention_bias(config, model);
  return model;
}

/// Gemma 2 and 3: every `period`th layer sees all keys, the others a window.
Llama read_later_gemma(const Config& config, double vocabulary, int period, bool capped) {
  Llama model =
      read_any_gemma(config, {.decoder = {.vocabulary = vocabulary, .width = 2304, .layers = 26},
                              .mlp_width = 9216,
                              .heads = 8,
                              .key_value_heads = 4,
                              .output_norms = true});
  model.activation = config.activation("hidden_activation", Activation::gelu);
  const auto caps = [&](std::string_view key) {
    return !config.is_null(key) && config.number(key, capped ? 1 : 0) > 0;
  };
  model.soft_capped_scores = caps("attn_logit_softcapping");
  model.decoder.soft_capped = caps("final_logit_softcapping");
  read_window(config, 4096, model.decoder.layers - model.decoder.layers / period, model);
  return model;
}

}  // namespace

Llama read_gemma(const Config& config) {
  return read_any_gemma(config, {.decoder = {.vocabulary = 256000, .width = 3072, .layers = 28},
                                 .mlp_width = 24576,
                                 .heads = 16,
                                 .key_value_heads = 16});
}

Llama read_gemma2(const Config& config) { return read_later_gemma(config, 256000, 2, true); }

Llama read_gemma3_text(const Config& config) {
  Llama model = read_later_gemma(config, 262208, config.layers("sliding_window_pattern", 6), false);
  model.query_key_norms = true;
  return model;
}

}  // namespace stepsim::workload
