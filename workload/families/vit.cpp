#include <cmath>

#include "workload/families/families.hpp"
#include "workload/families/vision.hpp"

namespace stepsim::workload {

void trace_vit(Tape& tape, const Config& config) {
  const double width = config.size("hidden_size", 768);
  const double heads = config.divisor("num_attention_heads", 12, width, "hidden_size");
  const double patch = config.size("patch_size", 16);
  const double positions = std::pow(std::floor(config.size("image_size", 224) / patch), 2) + 1;
  const double batch = tape.recipe().batch;
  const VisionBlock block{.attention = {.heads = heads,
                                        .key_value_heads = heads,
                                        .dropout = config.share("attention_probs_dropout_prob", 0)},
                          .mlp_width = config.size("intermediate_size", 3072),
                          .activation = config.activation("hidden_act", Activation::gelu),
                          .query_key_value_bias = config.flag("qkv_bias", true),
                          .dropout = config.share("hidden_dropout_prob", 0)};
  tape.workload().width = width;

  Tensor x = tape.layer("embeddings", LayerRole::stem, {}, [&](const Tensor&) {
    const Convolution projection{
        .name = "projection", .channels = width, .kernel = patch, .stride = patch, .bias = true};
    const Tensor patches =
        convolve(tape, projection, image_batch(tape, config.size("num_channels", 3)));
    const Tensor tokens = with_class_token(tape, as_model_input(tape, patches), batch);
    // At another image size the positions are interpolated.
    const Tensor places = tape.weight(positions, width).resized(tokens.rows / batch, width);
    return dropout(tape, add(tape, tokens, places), block.dropout);
  });
  x = tape.blocks("layer", config.layers("num_hidden_layers", 12), x,
                  [&](const Tensor& input) { return vision_block(tape, block, input); });
  tape.layer("head", LayerRole::head, x, [&](const Tensor& hidden) {
    return classify_images(tape, config,
                           slice(tape, norm(tape, Norm::layer, "layernorm", hidden), batch, width));
  });
}

}  // namespace stepsim::workload
