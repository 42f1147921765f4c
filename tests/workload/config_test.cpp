#include <limits>

#include "core/error.hpp"
#include "tests/workload/support.hpp"

namespace stepsim::workload {
namespace {

using Values = decltype(ModelConfig::values);
using Names = std::vector<std::string>;
using Numbers = std::vector<double>;

Recipe any_inputs() {
  return {.seq_len = 1024, .target_len = 16, .image_size = 224, .images_per_sample = 1};
}

Recipe adapting(Names targets) {
  Recipe recipe = any_inputs();
  recipe.peft = PeftMethod::lora;
  recipe.lora_rank = 8;
  recipe.lora_targets = std::move(targets);
  return recipe;
}

ModelConfig config_of(std::string type, Values values = {}) {
  values["model_type"] = std::move(type);
  return {.values = std::move(values)};
}

InputError refusal(const ModelConfig& config, const Recipe& recipe = any_inputs()) {
  try {
    built(config, recipe);
  } catch (const InputError& error) {
    return error;
  }
  return {"", "accepted", ""};
}

bool says(const InputError& error, std::string_view words) {
  return std::string_view{error.what()}.find(words) != std::string_view::npos;
}

TEST_CASE("a bad size is refused by its key") {
  for (const ModelConfig::Value& bad : std::vector<ModelConfig::Value>{
           0.0, -4.0, 1.5, 1e30, std::numeric_limits<double>::quiet_NaN(), true, std::string{"big"},
           Numbers{1}}) {
    CHECK(refusal(config_of("llama", {{"hidden_size", bad}})).key() == "model.hidden_size");
    CHECK(refusal(config_of("gpt2", {{"n_layer", bad}})).key() == "model.n_layer");
    CHECK(refusal(config_of("llava", {{"vision_config.patch_size", bad}})).key() ==
          "model.vision_config.patch_size");
  }
}

TEST_CASE("sizes that don't go together are refused") {
  const auto refused_key = [](const char* type, const char* key, const ModelConfig::Value& value) {
    CHECK(refusal(config_of(type, {{key, value}})).key() == std::string{"model."} + key);
  };
  refused_key("llama", "num_attention_heads", 33.0);
  refused_key("llama", "num_key_value_heads", 5.0);
  refused_key("llama", "hidden_act", std::string{"magic"});
  refused_key("llama", "architectures", Names{"LlamaForImageClassification"});
  refused_key("mixtral", "num_experts_per_tok", 9.0);
  refused_key("bert", "hidden_dropout_prob", 1.5);
  refused_key("resnet", "depths", Numbers{2, 2});
  refused_key("resnet", "depths", Numbers{2, 2, 2, 1e7});
  refused_key("resnet", "layer_type", std::string{"wide"});
  refused_key("t5", "feed_forward_proj", std::string{"gated"});
}

TEST_CASE("an unknown type is offered its nearest family") {
  CHECK(says(refusal(config_of("olmo2", {{"intermediate_size", 8.0}})),
             "--set model.model_type=llama "));
  CHECK(says(refusal(config_of("gptj", {{"n_embd", 8.0}})), "model_type=gpt2 "));
  CHECK(
      says(refusal(config_of("deepseek_v2", {{"kv_lora_rank", 8.0}})), "model_type=deepseek_v3 "));
  CHECK(says(refusal(config_of("mistrall")), "model_type=mistral "));
  CHECK(refusal({}).key() == "model.model_type");
  CHECK(inputs_of(config_of("LLaMA")).max_seq_len == 2048);
}

TEST_CASE("an approximation never falls back on default sizes in silence") {
  const Values nested{{"text_config.model_type", std::string{"gemma3_text"}},
                      {"text_config.hidden_size", 2304.0},
                      {"text_config.num_hidden_layers", 3.0}};
  CHECK(says(refusal(config_of("gemma3", nested)), "model_type=gemma3_text "));
  Names notes;
  CHECK(
      build(config_of("gemma3_text", nested), any_inputs(), notes).size.parameters ==
      built(config_of("gemma3_text", {{"num_hidden_layers", 3.0}}), any_inputs()).size.parameters);
  static_cast<void>(build(config_of("bert", {{"n_layers", 6.0}}), any_inputs(), notes));
  REQUIRE(notes.size() == 2);
  CHECK(notes[0].find("text_config") != std::string::npos);
  CHECK(notes[1].find("default") != std::string::npos);
}

TEST_CASE("LoRA targets are checked against the model's modules") {
  const InputError error = refusal(config_of("llama"), adapting({"q_proj", "v_porj"}));
  CHECK(error.key() == "training.peft.targets");
  CHECK(says(error, "did you mean \"v_proj\""));
  CHECK(says(error, "gate_proj, up_proj, down_proj"));

  Names notes;
  const Workload fused = build(config_of("gpt2", {{"n_layer", 12.0}, {"n_embd", 768.0}}),
                               adapting({"q_proj", "v_proj"}), notes);
  CHECK(fused.size.trainable_parameters == 12 * 8 * (768 + 3 * 768));
  REQUIRE(notes.size() == 2);
  CHECK(notes[0].find("c_attn") != std::string::npos);
}

TEST_CASE("a recipe that can't train the model is refused") {
  Recipe quantized = any_inputs();
  quantized.quantization = Quantization::nf4;
  CHECK(refusal(config_of("llama"), quantized).key() == "training.quantization");
  CHECK(refusal(config_of("resnet"), adapting({"all-linear"})).key() == "training.peft.targets");
  CHECK(refusal(config_of("vit"), {.image_size = 8}).key() == "training.image_size");
  CHECK(refusal(config_of("llava"), {.seq_len = 500, .images_per_sample = 1}).key() ==
        "training.seq_len");
}

TEST_CASE("a null may differ from an absent key") {
  const auto parameters = [](Values values) {
    return built(config_of("mistral", std::move(values)), any_inputs()).size.parameters;
  };
  // Null gives each of 32 heads its own keys and values, where the default has 8.
  CHECK(parameters({{"num_key_value_heads", {}}}) - parameters({}) ==
        32.0 * 2 * 4096 * (32 - 8) * 128);
}

TEST_CASE("a config says what its inputs are") {
  CHECK(inputs_of(config_of("roberta", {{"max_position_embeddings", 514.0}})).max_seq_len == 512);
  CHECK(inputs_of(config_of("gpt2", {{"n_positions", 2048.0}})).max_seq_len == 2048);
  CHECK(inputs_of(config_of("vit", {{"image_size", 384.0}})).image_size == 384);
  CHECK(inputs_of(config_of("llava")).image_pixels == 336 * 336);
  CHECK_FALSE(inputs_of(config_of("bloom")).has_fused_attention);
  CHECK_FALSE(
      inputs_of(config_of("chatglm", {{"inner_hidden_size", 16384.0}})).has_fused_attention);
}

}  // namespace
}  // namespace stepsim::workload
