#include <algorithm>

#include "workload/families/llama.hpp"

namespace stepsim::workload {
namespace {

constexpr double vocabulary = 151936;

bool uses_window(const Config& config) { return config.flag("use_sliding_window", false); }

int window_threshold(const Config& config) {
  return static_cast<int>(config.size_or_zero("max_window_layers", 28));
}

Llama read_dense(const Config& config, double head_size) {
  Llama model =
      read_llama_keys(config, {.decoder = {.vocabulary = vocabulary, .width = 4096, .layers = 32},
                               .mlp_width = 22016,
                               .heads = 32,
                               .key_value_heads = 32,
                               .head_size = head_size});
  if (uses_window(config))
    read_window(config, 4096, model.decoder.layers - window_threshold(config), model);
  return model;
}

void read_experts(const Config& config, const Experts& defaults, Llama& model) {
  Experts& experts = model.experts = defaults;
  experts.count =
      config.size_or_zero(config.first_of({"num_experts", "num_local_experts"}), experts.count);
  if (experts.count == 0) return;
  experts.per_token = read_experts_per_token(config, experts.per_token, experts.count);
  experts.width = config.size("moe_intermediate_size", experts.width);

  const int step = config.layers("decoder_sparse_step", 1);
  const std::vector<double> dense = config.sizes("mlp_only_layers", {}, 0);
  for (int layer = step - 1; layer < model.decoder.layers; layer += step) {
    if (std::ranges::find(dense, layer) == dense.end()) ++model.expert_layers;
  }
}

}  // namespace

Llama read_qwen2(const Config& config) {
  Llama model = read_dense(config, 0);
  model.query_key_value_bias = true;
  return model;
}

Llama read_qwen3(const Config& config) {
  Llama model = read_dense(config, 128);
  read_attention_bias(config, model);
  model.query_key_norms = true;
  return model;
}

Llama read_qwen2_moe(const Config& config) {
  Llama model =
      read_llama_keys(config, {.decoder = {.vocabulary = vocabulary, .width = 2048, .layers = 24},
                               .mlp_width = 5632,
                               .heads = 16,
                               .key_value_heads = 16});
  model.query_key_value_bias = config.flag("qkv_bias", true);
  if (uses_window(config)) {
    read_window(config, 4096, (std::min(window_threshold(config), model.decoder.layers) + 1) / 2,
                model);
  }
  read_experts(config,
               {.count = 60,
                .per_token = 4,
                .width = 1408,
                .shared_width = config.size("shared_expert_intermediate_size", 5632),
                .shared_gate = true},
               model);
  return model;
}

Llama read_qwen3_moe(const Config& config) {
  Llama model =
      read_llama_keys(config, {.decoder = {.vocabulary = vocabulary, .width = 2048, .layers = 24},
                               .mlp_width = 6144,
                               .heads = 32,
                               .key_value_heads = 4,
                               .query_key_norms = true});
  read_attention_bias(config, model);
  if (uses_window(config)) read_window(config, 4096, model.decoder.layers, model);
  read_experts(config, {.count = 128, .per_token = 8, .width = 768}, model);
  return model;
}

}  // namespace stepsim::workload
