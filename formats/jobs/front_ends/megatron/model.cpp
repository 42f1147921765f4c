#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/words.hpp"
#include "formats/jobs/front_ends/megatron/megatron.hpp"
#include "formats/layouts/megatron.hpp"

namespace stepsim::formats::jobs {
namespace {

double vocabulary(Job& job, double usual) {
  const Sheet& settings = job.settings;
  if (const auto size = job.number("model", settings.find({"padded_vocab_size", "vocab_size"})))
    return *size;
  const std::string tokenizer = settings.word({"tokenizer_type"});
  if (holds(tokenizer, "llama3")) return 128256;
  if (!holds(tokenizer, "gpt2") && !holds(tokenizer, "llama2") && !holds(tokenizer, "bert"))
    job.note(nullptr, fmt::format("The vocabulary is the tokenizer's, and is taken to be {}; give "
                                  "another with --set model.vocab_size=N.",
                                  usual));
  return holds(tokenizer, "gpt2") ? 50257 : holds(tokenizer, "llama2") ? 32000 : usual;
}

/// The sizes that every kind of model has.
struct Shape {
  Job& job;
  double layers;
  double width;
  double heads;

  [[nodiscard]] std::optional<double> size(Names names) const {
    return job.number("model", job.settings.find(names));
  }
  [[nodiscard]] bool has(std::string_view name) const { return job.settings.first_on({name}); }
  [[nodiscard]] double inner() const {
    return size({"ffn_hidden_size"})
        .value_or(has("swiglu") ? 64 * std::floor(width * 8 / 3 / 64) : 4 * width);
  }
  [[nodiscard]] double positions() const {
    return size({"max_position_embeddings", "seq_length"}).value_or(2048);
  }
  [[nodiscard]] double dropout(std::string_view name) const { return size({name}).value_or(0.1); }
};

void add_keys(Node::Map& config, const Node::Map& more) {
  config.insert(config.end(), more.begin(), more.end());
}

Node::Map t5_config(const Shape& shape) {
  return {{"model_type", "t5"},
          {"vocab_size", vocabulary(shape.job, 32128)},
          {"d_model", shape.width},
          {"d_ff", shape.inner()},
          {"num_layers", shape.layers},
          {"num_decoder_layers", shape.size({"decoder_num_layers"}).value_or(shape.layers)},
          {"num_heads", shape.heads},
          {"d_kv", shape.size({"kv_channels"}).value_or(shape.width / std::max(shape.heads, 1.0))},
          {"dropout_rate", shape.dropout("hidden_dropout")}};
}

Node::Map gpt_config(const Shape& shape) {
  shape.job.leave_out(shape.job.settings.first_on({"group_query_attention"}),
                      "the model is simulated as GPT-2, with a key for every head");
  return {{"model_type", "gpt2"},
          {"vocab_size", vocabulary(shape.job, 50257)},
          {"n_embd", shape.width},
          {"n_inner", shape.inner()},
          {"n_layer", shape.layers},
          {"n_head", shape.heads},
          {"n_positions", shape.positions()},
          {"attn_pdrop", shape.dropout("attention_dropout")},
          {"resid_pdrop", shape.dropout("hidden_dropout")},
          {"embd_pdrop", shape.dropout("hidden_dropout")}};
}

Node::Map usual_config(const Shape& shape, const char* type, double usual_vocabulary,
                       double inner) {
  return {{"model_type", type},
          {"vocab_size", vocabulary(shape.job, usual_vocabulary)},
          {"hidden_size", shape.width},
          {"intermediate_size", inner},
          {"num_hidden_layers", shape.layers},
          {"num_attention_heads", shape.heads},
          {"max_position_embeddings", shape.positions()}};
}

Node::Map bert_config(const Shape& shape) {
  Node::Map config = usual_config(shape, "bert", 30522, shape.inner());
  add_keys(config, {{"attention_probs_dropout_prob", shape.dropout("attention_dropout")},
                    {"hidden_dropout_prob", shape.dropout("hidden_dropout")}});
  return config;
}

/// The layers without experts. --moe-layer-freq is a number, or a list such as "[0]*3+[1]*58".
int dense_layers(const Shape& shape) {
  const int layers = pipeline_parts(shape.layers);
  const Entry* const pattern = shape.job.known("model", shape.job.settings.find("moe_layer_freq"));
  if (!pattern) return 0;
  if (const auto every = pattern->number(); every >= 1)
    return layers - static_cast<int>(std::ceil(layers / *every));
  // It repeats as a pipeline's layout does, so it is put in those letters.
  std::string letters;
  const std::string_view text = pattern->value;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '[') {
      if (text[at] != '+' && text[at] != ' ') letters += text[at];
      continue;
    }
    std::string items;
    while (++at < text.size() && text[at] != ']') {
      if (shell::is_digit(text[at])) items += text[at] == '0' ? 'm' : 't';
    }
    letters +=
        items.size() > 1 && text.substr(at).starts_with("]*") ? fmt::format("({})", items) : items;
  }
  const std::vector<int> with_experts = chunks_of_megatron_layout(letters);
  if (!with_experts.empty()) return std::max(0, layers - with_experts.front());
  shape.job.leave_out(pattern, "every layer is simulated with experts");
  return 0;
}

Node::Map latent_config(const Shape& shape, double experts, double expert_width, double shared) {
  Node::Map config = usual_config(shape, "deepseek_v3", 129280, shape.inner());
  add_keys(config, {{"q_lora_rank", shape.size({"q_lora_rank"}).value_or(0)},
                    {"kv_lora_rank", shape.size({"kv_lora_rank"}).value_or(32)},
                    {"qk_nope_head_dim", shape.size({"qk_head_dim"}).value_or(128)},
                    {"qk_rope_head_dim", shape.size({"qk_pos_emb_head_dim"}).value_or(64)},
                    {"v_head_dim", shape.size({"v_head_dim"}).value_or(128)},
                    {"first_k_dense_replace", experts > 1 ? dense_layers(shape) : shape.layers}});
  if (experts > 1) {
    add_keys(config, {{"n_routed_experts", experts},
                      {"moe_intermediate_size", expert_width},
                      {"n_shared_experts", std::round(shared / std::max(expert_width, 1.0))}});
  }
  return config;
}

Node::Map experts_config(const Shape& shape, double experts, double expert_width, double shared) {
  const int dense = dense_layers(shape);
  if (shared == 0 && dense == 0 && !shape.has("qk_layernorm")) {
    Node::Map config = usual_config(shape, "mixtral", 32000, expert_width);
    config.emplace_back("num_local_experts", experts);
    return config;
  }
  Node::Map config =
      usual_config(shape, shared > 0 ? "qwen2_moe" : "qwen3_moe", 151936, shape.inner());
  add_keys(config, {{"num_experts", experts}, {"moe_intermediate_size", expert_width}});
  if (shared > 0)
    add_keys(config, {{"shared_expert_intermediate_size", shared},
                      {"qkv_bias", shape.has("add_qkv_bias")}});
  Node::List first;
  for (int layer = 0; layer < dense; ++layer) first.emplace_back(layer);
  if (dense > 0) config.emplace_back("mlp_only_layers", std::move(first));
  return config;
}

Node::Map dense_config(const Shape& shape) {
  const double rotated = shape.size({"rotary_percent"}).value_or(1);
  const bool has_bias = shape.has("add_qkv_bias");
  const Entry* const window = shape.job.known("model", shape.job.settings.find("window_size"));
  const double earlier =
      window ? Entry{.value = split(window->value + ",x", "(, ").front()}.number().value_or(0) : 0;
  const char* const type = shape.has("qk_layernorm") ? "qwen3"
                           : rotated < 1             ? (has_bias ? "glm" : "phi3")
                           : has_bias                ? "qwen2"
                           : earlier > 0             ? "mistral"
                                                     : "llama";
  Node::Map config = usual_config(shape, type, 32000, shape.inner());
  if (rotated < 1) config.emplace_back("partial_rotary_factor", rotated);
  if (earlier > 0) config.emplace_back("sliding_window", earlier + 1);
  return config;
}

/// Llama and its relatives.
Node::Map decoder_config(const Shape& shape, double experts) {
  const double expert_width = shape.size({"moe_ffn_hidden_size"}).value_or(shape.inner());
  const double shared = shape.size({"moe_shared_expert_intermediate_size"}).value_or(0);
  const bool is_latent = shape.has("multi_latent_attention");
  Node::Map config = is_latent     ? latent_config(shape, experts, expert_width, shared)
                     : experts > 1 ? experts_config(shape, experts, expert_width, shared)
                                   : dense_config(shape);
  if (experts > 1)
    config.emplace_back("num_experts_per_tok", shape.size({"moe_router_topk"}).value_or(2));
  config.emplace_back("attention_dropout", shape.dropout("attention_dropout"));
  if (is_latent) return config;
  config.emplace_back("num_key_value_heads", shape.has("group_query_attention")
                                                 ? shape.size({"num_query_groups"}).value_or(1)
                                                 : shape.heads);
  const auto head = shape.size({"kv_channels"});
  if (head || shape.has("qk_layernorm") || shape.size({"rotary_percent"}).value_or(1) < 1)
    config.emplace_back("head_dim", head.value_or(shape.width / std::max(shape.heads, 1.0)));
  return config;
}

}  // namespace

void read_megatron_model(Job& job) {
  const Sheet& settings = job.settings;
  const Entry* const origin = settings.find({"num_layers", "encoder_num_layers"});
  const auto layers = job.number("model", origin);
  const auto width = job.number("model", settings.find("hidden_size"));
  const auto heads = job.number("model", settings.find("num_attention_heads"));
  if (!layers || !width || !heads) return;
  const Shape shape{job, *layers, *width, *heads};
  const double experts = shape.size({"num_experts"}).value_or(0);
  const bool is_gpt = !shape.has("swiglu") && !shape.has("multi_latent_attention") && experts <= 1;
  const std::string program = shell::base_name(job.program);
  Node::Map config = holds(program, "t5") || shape.has("decoder_seq_length") ? t5_config(shape)
                     : holds(program, "bert")                                ? bert_config(shape)
                     : is_gpt                                                ? gpt_config(shape)
                              : decoder_config(shape, experts);
  if (experts > 1 && !shape.has("swiglu"))
    job.leave_out(settings.find("num_experts"),
                  "without --swiglu, experts are two thirds the size that is simulated");
  config.emplace_back("tie_word_embeddings", !shape.has("untie_embeddings_and_output_weights"));
  job.state("model", std::move(config), origin);
}

}  // namespace stepsim::formats::jobs
