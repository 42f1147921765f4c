// A Transformers config as Megatron's flags. jobs/front_ends/megatron_model.cpp reads them back.

#include <fmt/format.h>

#include <algorithm>

#include "formats/jobs/sheet.hpp"
#include "formats/launch/frameworks.hpp"

namespace stepsim::formats {
namespace {

using jobs::is_one_of;

/// A config with the sizes that it leaves to its type.
struct Sizes {
  ModelConfig config;
  std::string type;

  explicit Sizes(const Result& result)
      : config(*result.scenario.model), type(config_text(config, "model_type")) {
    for (const AssumedSize& size : result.model.assumed) config.values[size.key] = size.value;
  }
  double operator()(std::initializer_list<std::string_view> keys, double absent = 0) const {
    return config_number(config, keys, absent);
  }
};

void add_flags(Node::Map& flags, const Node::Map& more) {
  flags.insert(flags.end(), more.begin(), more.end());
}

Node::Map rotary_decoder_flags(const Sizes& size) {
  const std::string& type = size.type;
  const bool has_bias = config_flag(size.config, "attention_bias", type.starts_with("glm")) ||
                        type.starts_with("qwen2");
  const double share = size({"partial_rotary_factor"}, type.starts_with("glm") ? 0.5 : 1);
  const double base = size({"rope_theta", "rope_parameters.rope_theta"});
  const double window =
      is_one_of(type, {"mistral", "mixtral", "phi3"}) ? size({"sliding_window"}) : 0;
  return {{"position_embedding_type", "rope"},
          {"rotary_base", only_if(base > 0, base)},
          {"rotary_percent", only_if(share < 1, share)},
          {"window_size", only_if(window > 0, fmt::format("{:.0f},0", window - 1))},
          {"normalization", "RMSNorm"},
          {"qk_layernorm", only_if(type.starts_with("qwen3") || type == "deepseek_v3")},
          {"swiglu", true},
          {"disable_bias_linear", true},
          {"add_qkv_bias", only_if(has_bias)}};
}

Node::Map latent_attention_flags(const Sizes& size) {
  return {{"multi_latent_attention", true},
          {"q_lora_rank", only_if(size({"q_lora_rank"}) > 0, size({"q_lora_rank"}))},
          {"kv_lora_rank", size({"kv_lora_rank"})},
          {"qk_head_dim", size({"qk_nope_head_dim"})},
          {"qk_pos_emb_head_dim", size({"qk_rope_head_dim"})},
          {"v_head_dim", size({"v_head_dim"})}};
}

/// Which layers have experts, as --moe-layer-freq takes it. Null where all do.
Node expert_layers(const Sizes& size, int layers) {
  if (const int dense = std::min(layers, static_cast<int>(size({"first_k_dense_replace"})));
      dense > 0)
    return fmt::format("[0]*{}+[1]*{}", dense, layers - dense);
  const int step = static_cast<int>(size({"decoder_sparse_step"}, 1));
  if (step <= 1) return {};
  return fmt::format("([0]*{}+[1])*{}+[0]*{}", step - 1, layers / step, layers % step);
}

Node::Map expert_flags(const Sizes& size, double experts, int layers) {
  const double width = size({"moe_intermediate_size", "intermediate_size"});
  const double shared =
      size({"shared_expert_intermediate_size"}, width * size({"n_shared_experts"}));
  const bool is_deepseek = size.type == "deepseek_v3";
  return {{"num_experts", experts},
          {"moe_router_topk", size({"num_experts_per_tok"})},
          {"moe_ffn_hidden_size", width},
          {"moe_layer_freq", expert_layers(size, layers)},
          {"moe_shared_expert_intermediate_size", only_if(shared > 0, shared)},
          {"moe_shared_expert_gate", only_if(shared > 0 && size.type == "qwen2_moe")},
          {"moe_router_score_function", only_if(is_deepseek, "sigmoid")},
          {"moe_router_enable_expert_bias", only_if(is_deepseek)},
          // The defaults of 0.21, which older releases lack.
          {"moe_grouped_gemm", true},
          {"moe_token_dispatcher_type", "alltoall"}};
}

}  // namespace

MegatronModel megatron_model(const Result& result) {
  const Sizes size(result);
  const std::string& type = size.type;
  const bool is_t5 = type == "t5";
  const bool is_bert = jobs::holds(type, "bert");
  const bool is_rotary =
      is_one_of(type, {"llama", "mistral", "mixtral", "qwen2", "qwen3", "qwen2_moe", "qwen3_moe",
                       "deepseek_v3", "phi3", "glm", "glm4"}) ||
      type.starts_with("gemma");
  const bool is_plain = is_one_of(type, {"gpt2", "gpt_neox", "opt", "bloom", "falcon", "phi"});
  MegatronModel model{
      .program = is_t5     ? "pretrain_t5.py"
                 : is_bert ? "pretrain_bert.py"
                           : "pretrain_gpt.py",
      .layers = static_cast<int>(size({"num_hidden_layers", "n_layer", "num_layers"})),
      .vocabulary = size({"vocab_size"})};
  const double width = size({"hidden_size", "n_embd", "d_model", "n_embed"});
  const double heads = size({"num_attention_heads", "n_head", "num_heads"});
  if (!(is_t5 || is_bert || is_rotary || is_plain) || model.layers * width * heads == 0) {
    model.notes.push_back(fmt::format(
        "Megatron has no flags for a model of type {}: add your own to launch.sh.", quote(type)));
    return model;
  }
  const bool is_gated_t5 = config_text(size.config, "feed_forward_proj").starts_with("gated");
  if ((is_plain && type != "gpt2") || type.starts_with("gemma") || type == "glm4" || is_gated_t5) {
    model.notes.push_back(fmt::format(
        "Megatron's flags cannot build this {} model exactly. They give {} of the same sizes.",
        type,
        is_t5      ? "a plain T5"
        : is_plain ? "a GPT"
                   : "a Llama"));
  }

  const Training& training = result.scenario.training;
  const double groups = size({"num_key_value_heads"}, heads);
  const double head = size({"head_dim", "d_kv"}, width / heads);
  const double dropout = type == "gpt2" || is_bert || is_t5 ? 0.1 : 0;
  const double positions =
      std::max<double>({size({"max_position_embeddings", "n_positions"}),
                        1.0 * training.seq_len.value_or(0), 1.0 * training.target_len.value_or(0)});
  const bool is_tied = config_flag(
      size.config, "tie_word_embeddings",
      type.starts_with("gemma") || (!is_rotary && !is_one_of(type, {"gpt_neox", "phi"})));
  model.flags = {
      {is_t5 ? "encoder_num_layers" : "num_layers", model.layers},
      {"decoder_num_layers", only_if(is_t5, size({"num_decoder_layers"}, model.layers))},
      {"hidden_size", width},
      {"ffn_hidden_size", size({"intermediate_size", "n_inner", "ffn_dim", "d_ff"}, 4 * width)},
      {"num_attention_heads", heads},
      {"group_query_attention", only_if(groups != heads)},
      {"num_query_groups", only_if(groups != heads, groups)},
      {"kv_channels", only_if(head * heads != width && type != "deepseek_v3", head)},
      {"max_position_embeddings", positions},
      {"untie_embeddings_and_output_weights", only_if(!is_tied)},
      {"attention_dropout",
       size({"attention_dropout", "attn_pdrop", "attention_probs_dropout_prob", "dropout_rate"},
            dropout)},
      {"hidden_dropout", size({"resid_pdrop", "hidden_dropout_prob", "dropout_rate"}, dropout)}};
  if (is_rotary) add_flags(model.flags, rotary_decoder_flags(size));
  if (type == "deepseek_v3") add_flags(model.flags, latent_attention_flags(size));
  if (const double experts = size({"num_local_experts", "num_experts", "n_routed_experts"});
      experts > 0)
    add_flags(model.flags, expert_flags(size, experts, model.layers));

  const int tensor = degrees_of(training).tensor;
  if (const int count = static_cast<int>(groups); count % tensor != 0 && tensor % count != 0) {
    model.notes.push_back(
        fmt::format("Megatron will refuse tensor_parallel: {}, which neither divides the {} key "
                    "and value heads "
                    "nor is a multiple of them.",
                    tensor, count));
  }
  return model;
}

}  // namespace stepsim::formats
