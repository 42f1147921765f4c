#include "formats/layouts/flavors.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "core/words.hpp"
#include "formats/catalog.hpp"
#include "formats/json.hpp"
#include "formats/layouts/layout.hpp"

namespace stepsim::formats {
namespace {

// From MODEL_FLAVORS in torchtitan/models/*/flavors.py.
// clang-format off
constexpr auto flavors = std::to_array<Flavor>({
  {"llama3", "debugmodel",
   R"({"model_type": "llama", "vocab_size": 2048, "hidden_size": 256, "intermediate_size": 768,
       "num_hidden_layers": 6, "num_attention_heads": 16})", "tokenizer", true, 131072},
  {"llama3", "1B", "llama-3.2-1b", "Llama-3.2-1B", false, 131072},
  {"llama3", "3B", "llama-3.2-3b", "Llama-3.2-3B", false, 131072},
  {"llama3", "8B", "llama-3.1-8b", "Llama-3.1-8B", true, 131072},
  {"llama3", "70B", "llama-3.1-70b", "Llama-3.1-70B", true, 131072},
  {"llama3", "405B", "llama-3.1-405b", "Llama-3.1-405B", true, 131072},
  {"qwen3", "0.6B", "qwen3-0.6b", "Qwen3-0.6B", true, 40960},
  {"qwen3", "1.7B", "qwen3-1.7b", "Qwen3-1.7B", true, 40960},
  {"qwen3", "4B", "qwen3-4b", "Qwen3-4B", true, 40960},
  {"qwen3", "8B", "qwen3-8b", "Qwen3-8B", true, 40960},
  {"qwen3", "14B", "qwen3-14b", "Qwen3-14B", true, 40960},
  {"qwen3", "32B", "qwen3-32b", "Qwen3-32B", true, 40960},
  {"qwen3", "30B-A3B", "qwen3-30b-a3b", "Qwen3-30B-A3B", true, 40960},
  {"qwen3", "235B-A22B", "qwen3-235b-a22b", "Qwen3-235B-A22B", true, 40960},
  {"deepseek_v3", "16B",
   R"({"model_type": "deepseek_v3", "vocab_size": 102400, "hidden_size": 2048,
       "intermediate_size": 10944, "num_hidden_layers": 27, "num_attention_heads": 16,
       "q_lora_rank": 0, "n_routed_experts": 64, "n_shared_experts": 2, "num_experts_per_tok": 6,
       "moe_intermediate_size": 1408, "first_k_dense_replace": 1})", "deepseek-moe-16b-base", true, 16384},
  {"deepseek_v3", "236B",
   R"({"model_type": "deepseek_v3", "vocab_size": 102400, "hidden_size": 5120,
       "intermediate_size": 12288, "num_hidden_layers": 60, "num_attention_heads": 128,
       "n_routed_experts": 160, "n_shared_experts": 2, "num_experts_per_tok": 6,
       "moe_intermediate_size": 1536, "first_k_dense_replace": 1})", "DeepSeek-V2", true, 16384},
  {"deepseek_v3", "671B", "deepseek-v3", "DeepSeek-V3.1-Base", true, 16384},
});
// clang-format on

Node config_of(const Flavor& flavor) {
  const Node model = flavor.scenario_model();
  return model.map() ? model : *model_catalog().find(flavor.model)->value.find("config");
}

bool has_shape_of(const ModelConfig& config, const Flavor& flavor) {
  return std::ranges::all_of(*config_of(flavor).map(), [&](const auto& member) {
    const auto& [key, value] = member;
    if (key == "max_position_embeddings") return true;
    if (value.text()) return config_text(config, key) == *value.text();
    if (value.boolean()) return config_flag(config, key, false) == *value.boolean();
    return !value.number() || config_number(config, {key}, *value.number()) == *value.number();
  });
}

}  // namespace

Node Flavor::scenario_model() const {
  return model.starts_with('{') ? parse_json(std::string(model), Place::named("torchtitan"))
                                : Node(model);
}

int Flavor::layers() const {
  return static_cast<int>(*config_of(*this).find("num_hidden_layers")->number());
}

const Flavor* flavor_named(std::string_view family, std::string_view name) {
  // The rest of a name such as "8B_flex" picks the kernel of attention.
  for (const std::string_view kernel : {"_flex", "_varlen"})
    name = name.substr(0, name.find(kernel));
  const auto found = std::ranges::find_if(flavors, [&](const Flavor& each) {
    return each.family == family && lower_case(each.name) == lower_case(name);
  });
  return found == flavors.end() ? nullptr : &*found;
}

const Flavor* flavor_of(const ModelConfig& config) {
  const auto found =
      std::ranges::find_if(flavors, [&](const Flavor& each) { return has_shape_of(config, each); });
  return found == flavors.end() ? nullptr : &*found;
}

}  // namespace stepsim::formats
