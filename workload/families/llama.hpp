#pragma once

#include "workload/families/decoder.hpp"
#include "workload/nn/experts.hpp"

namespace stepsim::workload {

/// Llama, and every model that differs from it only by these switches.
struct Llama {
  Decoder decoder;
  double mlp_width = 0;
  double heads = 0;
  double key_value_heads = 0;  ///< As a default, zero stands for `heads`.
  double head_size = 0;        ///< As a default, zero stands for width / heads.
  Activation activation = Activation::silu;
  Norm norm = Norm::rms;
  double rotary_share = 1;

  bool query_key_value_bias = false;
  bool output_bias = false;
  bool mlp_bias = false;
  bool fused_query_key_value = false;
  bool fused_gate_up = false;
  bool query_key_norms = false;
  bool output_norms = false;  ///< After attention and after the MLP, before the residual is added.
  bool scaled_embedding = false;
  bool soft_capped_scores = false;
  double attention_dropout = 0;
  double residual_dropout = 0;

  double window = 0;
  int windowed_layers = 0;
  Experts experts;
  int expert_layers = 0;
};

/// `defaults`, with the keys that all of these models share read from `config`.
[[nodiscard]] Llama read_llama_keys(const Config& config, Llama defaults);

/// Reads `attention_bias`, which gives all four projections a bias.
void read_attention_bias(const Config& config, Llama& model);
/// Reads `sliding_window`. `layer_types`, where given, overrules `windowed_layers`.
void read_window(const Config& config, double window, int windowed_layers, Llama& model);
/// Reads the share of each head that is rotated, wherever this version of the config has it.
[[nodiscard]] double read_rotary_share(const Config& config, double absent);
/// Reads `num_experts_per_tok`.
[[nodiscard]] double read_experts_per_token(const Config& config, double absent, double experts);

[[nodiscard]] Llama read_gemma(const Config& config);
[[nodiscard]] Llama read_gemma2(const Config& config);
[[nodiscard]] Llama read_gemma3_text(const Config& config);
[[nodiscard]] Llama read_glm(const Config& config);
[[nodiscard]] Llama read_glm4(const Config& config);
[[nodiscard]] Llama read_llama(const Config& config);
[[nodiscard]] Llama read_mistral(const Config& config);
[[nodiscard]] Llama read_mixtral(const Config& config);
[[nodiscard]] Llama read_phi3(const Config& config);
[[nodiscard]] Llama read_qwen2(const Config& config);
[[nodiscard]] Llama read_qwen2_moe(const Config& config);
[[nodiscard]] Llama read_qwen3(const Config& config);
[[nodiscard]] Llama read_qwen3_moe(const Config& config);

/// `image_features`, where there are any, take the place of some of the tokens' embeddings.
void trace_llama(Tape& tape, const Llama& model, const Tensor& image_features = {});

}  // namespace stepsim::workload
