#include <algorithm>
#include <cmath>

#include "workload/families/families.hpp"
#include "workload/families/llama.hpp"

namespace stepsim::workload {
namespace {

struct QwenTower {
  double width;
  double mlp_width;
  double output_width;
  Activation activation;
  Norm norm;
  bool gated = false;
  double window = 0;  ///< Pixels on a side; zero where all blocks see the whole image.
  int full_blocks = 0;
};

Llama read_qwen_language_model(const Config& config) {
  const Config nested = config.nested("text_config");
  const Config& text = nested.empty() ? config : nested;
  Llama model =
      read_llama_keys(text, {.decoder = {.vocabulary = 152064, .width = 8192, .layers = 80},
                             .mlp_width = 29568,
                             .heads = 64,
                             .key_value_heads = 8,
                             .query_key_value_bias = true});
  model.decoder.head = config.head({Head::language_model});
  model.decoder.tied = model.decoder.tied || config.flag("tie_word_embeddings", false);
  if (text.flag("use_sliding_window", false)) {
    read_window(text, 4096,
                model.decoder.layers - static_cast<int>(text.size_or_zero("max_window_layers", 80)),
                model);
  }
  return model;
}

Tensor block(Tape& tape, const QwenTower& tower, const Attention& attention, Tensor x) {
  Tensor y = linear(tape, {"attn.qkv", 3 * tower.width, true, query_key_value},
                    norm(tape, tower.norm, "norm1", x));
  x = add(tape, x,
          closing_linear(tape, {"attn.proj", tower.width, true}, attend(tape, attention, y)));
  y = norm(tape, tower.norm, "norm2", x);
  y = tower.gated ? gated_mlp(tape, tower.mlp_width, tower.activation, true, y)
                  : mlp(tape, {"mlp.fc1", tower.mlp_width, true}, tower.activation,
                        {"mlp.fc2", tower.width, true}, y);
  return add(tape, x, y);
}

void trace(Tape& tape, const Config& config, const Config& vision, const QwenTower& tower) {
  const Recipe& recipe = tape.recipe();
  const Llama language = read_qwen_language_model(config);
  const int depth = vision.layers("depth", 32);
  const double heads = vision.divisor("num_heads", 16, tower.width, "the tower's width");
  const double patch = vision.size("patch_size", 14);
  const double merged = std::pow(vision.size("spatial_merge_size", 2), 2);
  const double channels = vision.size(vision.first_of({"in_channels", "in_chans"}), 3);
  const double patch_values = channels * vision.size("temporal_patch_size", 2) * patch * patch;
  const double patches =
      merged * std::max(1.0, std::round(recipe.image_pixels / (patch * patch * merged)));
  const bool idle = recipe.images_per_sample == 0;
  const double images = idle ? 1 : static_cast<double>(recipe.batch) * recipe.images_per_sample;
  const Shape pixels{images * patches, patch_values, DType::fp32};
  if (!idle) tape.workload().input += Bytes{pixels.bytes()};

  tape.freeze(!recipe.train_vision);
  tape.set_idle(idle);
  Tensor x = tape.layer("patch embedding", LayerRole::stem, {}, [&](const Tensor&) {
    // A Conv3d whose stride is its kernel is a plain product.
    const Linear projection{.name = "patch_embed", .width = tower.width, .exempt = true};
    const Tensor y = as_model_input(tape, linear(tape, projection, tape.constant(pixels)));
    rotary_table(tape, pixels.rows, tower.width / heads);
    return y;
  });
  const int full_blocks = tower.window > 0 ? std::min(tower.full_blocks, depth) : depth;
  for (const bool full : {false, true}) {
    const double windows =
        full || tower.window == 0 ? 1 : std::max(1.0, patches / std::pow(tower.window / patch, 2));
    const Attention attention{.heads = heads,
                              .key_value_heads = heads,
                              .rotary_share = 1,
                              .sequences = images * windows,
                              .takes_prefix = false};
    x = tape.blocks("vision block", full ? full_blocks : depth - full_blocks, x,
                    [&](const Tensor& input) { return block(tape, tower, attention, input); });
  }
  x = tape.layer("merger", LayerRole::stem, x, [&](const Tensor& hidden) {
    const Tensor y = norm(tape, tower.norm, "ln_q", hidden).reshaped(merged * tower.width);
    return mlp(tape, {"merger.mlp.0", y.width, true}, Activation::gelu,
               {"merger.mlp.2", tower.output_width, true}, y);
  });
  tape.freeze(false);
  tape.set_idle(false);
  trace_llama(tape, language, idle ? Tensor{} : x);
}

}  // namespace

void trace_qwen2_vl(Tape& tape, const Config& config) {
  const Config vision = config.nested("vision_config");
  const double width = vision.size("embed_dim", 1280);
  trace(tape, config, vision,
        {.width = width,
         .mlp_width = width * vision.size("mlp_ratio", 4),
         .output_width = vision.size("hidden_size", 3584),
         .activation = vision.activation("hidden_act", Activation::quick_gelu),
         .norm = Norm::layer});
}

void trace_qwen2_5_vl(Tape& tape, const Config& config) {
  const Config vision = config.nested("vision_config");
  trace(tape, config, vision,
        {.width = vision.size("hidden_size", 3584),
         .mlp_width = vision.size("intermediate_size", 3420),
         .output_width = vision.size("out_hidden_size", 3584),
         .activation = vision.activation("hidden_act", Activation::silu),
         .norm = Norm::rms,
         .gated = true,
         .window = vision.size("window_size", 112),
         .full_blocks =
             static_cast<int>(vision.sizes("fullatt_block_indexes", {7, 15, 23, 31}, 0).size())});
}

}  // namespace stepsim::workload
