#include "workload/families/vision.hpp"

#include <fmt/format.h>

#include <numeric>
#include <utility>

#include "workload/nn/loss.hpp"

namespace stepsim::workload {

Tensor vision_block(Tape& tape, const VisionBlock& block, Tensor x) {
  const bool bias = block.query_key_value_bias;
  tape.call_modules(2);
  Tensor y = norm(tape, Norm::layer, "layernorm_before", x);
  const Tensor query = linear(tape, {"attention.q_proj", x.width, bias, "query"}, y);
  const Tensor key = linear(tape, {"attention.k_proj", x.width, bias, "key"}, y);
  const Tensor value = linear(tape, {"attention.v_proj", x.width, bias, "value"}, y);
  y = closing_linear(tape, {"attention.o_proj", x.width, true, "out_proj dense"},
                     attend(tape, block.attention, query, key, value));
  x = dropout_add(tape, y, block.dropout, x);
  y = norm(tape, Norm::layer, "layernorm_after", x);
  y = mlp(tape, {"mlp.fc1", block.mlp_width, true, "dense"}, block.activation,
          {"mlp.fc2", x.width, true, "dense"}, y);
  return dropout_add(tape, y, block.dropout, x);
}

Tensor with_class_token(Tape& tape, const Tensor& patches, double images) {
  tape.begin_module("cls_token");
  const Tensor token = tape.weight(1, patches.width);
  return concatenate(tape, token, patches, {patches.rows + images, patches.width, token.type});
}

Tensor classify_images(Tape& tape, const Config& config, const Tensor& features) {
  static_cast<void>(config.head({Head::image_classification}));
  const Linear classifier{
      .name = "classifier", .width = config.labels(), .bias = true, .exempt = true};
  return classification_loss(tape, linear(tape, classifier, features));
}

Stages read_stages(const Config& config, Stages defaults) {
  Stages stages{config.sizes("hidden_sizes", std::move(defaults.widths)),
                config.sizes("depths", std::move(defaults.depths))};
  if (stages.depths.empty() || stages.depths.size() != stages.widths.size()) {
    config.refuse("depths",
                  fmt::format("it has {} stages, and hidden_sizes has {}", stages.depths.size(),
                              stages.widths.size()),
                  "give each stage a depth and a width");
  }
  if (std::reduce(stages.depths.begin(), stages.depths.end()) > Config::most_layers) {
    config.refuse("depths", "a model can't be built with so many blocks",
                  fmt::format("give at most {} in all", Config::most_layers));
  }
  return stages;
}

}  // namespace stepsim::workload
