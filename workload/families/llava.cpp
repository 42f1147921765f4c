#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "workload/families/families.hpp"
#include "workload/families/llama.hpp"
#include "workload/families/vision.hpp"

namespace stepsim::workload {
namespace {

/// Without `vision_config` the tower is CLIP ViT-L/14 at 336 pixels. With one, what it leaves out
/// comes from its own model type.
struct Tower {
  bool siglip = false;
  double width = 1024;
  double mlp_width = 4096;
  double heads = 16;
  int layers = 24;
  double patch = 14;
  double side = 336;
};

Tower read_tower(const Config& vision) {
  if (vision.empty()) return {};
  const std::string_view type = vision.text("model_type", "clip_vision_model");
  if (type != "clip_vision_model" && type != "siglip_vision_model") {
    vision.refuse("model_type", fmt::format("unknown vision tower \"{}\"", type),
                  "use clip_vision_model or siglip_vision_model as an approximation");
  }
  const bool siglip = type == "siglip_vision_model";
  const double width = vision.size("hidden_size", 768);
  return {siglip,
          width,
          vision.size("intermediate_size", 3072),
          vision.divisor("num_attention_heads", 12, width, "hidden_size"),
          vision.layers("num_hidden_layers", 12),
          vision.size("patch_size", siglip ? 16 : 32),
          vision.size("image_size", 224)};
}

Llama read_language_model(const Config& config) {
  const Config text = config.nested("text_config");
  const std::string_view type = text.text("model_type", "llama");
  for (const auto& [name, read] : {std::pair{"llama", &read_llama},
                                   {"mistral", &read_mistral},
                                   {"qwen2", &read_qwen2},
                                   {"qwen3", &read_qwen3},
                                   {"gemma", &read_gemma},
                                   {"gemma2", &read_gemma2},
                                   {"phi3", &read_phi3}}) {
    if (type != name) continue;
    Llama model = read(text);
    model.decoder.head = config.head({Head::language_model});
    model.decoder.tied = model.decoder.tied || config.flag("tie_word_embeddings", false);
    return model;
  }
  text.refuse("model_type", fmt::format("LLaVA is not modelled with \"{}\"", type),
              "use llama, mistral, qwen2, qwen3, gemma, gemma2 or phi3 as an approximation");
}

Tensor embed_patches(Tape& tape, const Tower& tower, double images) {
  const Shape pixels{images * tower.side * tower.side, 3, DType::fp32};
  tape.workload().input += Bytes{pixels.bytes()};
  const Convolution projection{.name = "patch_embedding",
                               .channels = tower.width,
                               .kernel = tower.patch,
                               .stride = tower.patch,
                               .bias = tower.siglip,
                               .images = images};
  Tensor x = as_model_input(tape, convolve(tape, projection, tape.constant(pixels)));
  if (!tower.siglip) x = with_class_token(tape, x, images);
  x = add(tape, x,
          embedding(tape, {"position_embedding", x.rows / images, tower.width}, x.rows / images));
  return tower.siglip ? x : norm(tape, Norm::layer, "pre_layrnorm", x);
}

}  // namespace

double llava_image_side(const Config& config) {
  return read_tower(config.nested("vision_config")).side;
}

void trace_llava(Tape& tape, const Config& config) {
  const Recipe& recipe = tape.recipe();
  const Config vision = config.nested("vision_config");
  const Tower tower = read_tower(vision);
  const Llama language = read_language_model(config);
  const double images = static_cast<double>(recipe.batch) * recipe.images_per_sample;
  const VisionBlock block{
      .attention = {.heads = tower.heads,
                    .key_value_heads = tower.heads,
                    .sequences = std::max(images, 1.0),
                    .takes_prefix = false},
      .mlp_width = tower.mlp_width,
      .activation = vision.activation("hidden_act",
                                      tower.siglip ? Activation::gelu : Activation::quick_gelu)};
  const bool bias = config.flag("multimodal_projector_bias", true);
  const bool drops_class_token =
      !tower.siglip && config.text("vision_feature_select_strategy", "default") == "default";

  tape.freeze(!recipe.train_vision);
  tape.set_idle(images == 0);
  const double traced = block.attention.sequences;
  Tensor x = tape.layer("patch embedding", LayerRole::stem, {},
                        [&](const Tensor&) { return embed_patches(tape, tower, traced); });
  x = tape.blocks("vision layer", tower.layers, x,
                  [&](const Tensor& input) { return vision_block(tape, block, input); });
  x = tape.layer("projector", LayerRole::stem, x, [&](const Tensor& hidden) {
    // The tower runs its last norm on the pooled token, though nothing uses the result.
    norm(tape, Norm::layer, "post_layernorm", hidden.resized(traced, hidden.width));
    tape.freeze(!recipe.train_vision && recipe.peft != PeftMethod::none);
    const Tensor patches =
        drops_class_token ? slice(tape, hidden, hidden.rows - traced, hidden.width) : hidden;
    return mlp(tape, {"linear_1", language.decoder.width, bias},
               config.activation("projector_hidden_act", Activation::gelu),
               {"linear_2", language.decoder.width, bias}, patches);
  });
  tape.freeze(false);
  tape.set_idle(false);
  if (images == 0) tape.workload().input = {};
  trace_llama(tape, language, images > 0 ? x : Tensor{});
}

}  // namespace stepsim::workload
