// The tape against counts made elsewhere: by PyTorch, and by the models' makers.
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "tests/workload/support.hpp"

namespace stepsim::workload {
namespace {

using nlohmann::json;

json read(const char* path) { return json::parse(std::ifstream{path}); }

void flatten(const json& object, const std::string& prefix, ModelConfig& config) {
  for (const auto& [name, value] : object.items()) {
    if (value.is_object()) {
      flatten(value, prefix + name + ".", config);
      continue;
    }
    ModelConfig::Value& slot = config.values[prefix + name];
    if (value.is_boolean()) slot = value.get<bool>();
    if (value.is_number()) slot = value.get<double>();
    if (value.is_string()) slot = value.get<std::string>();
    if (value.is_array()) {
      if (value.empty() || value[0].is_number()) {
        slot = value.get<std::vector<double>>();
      } else {
        slot = value.get<std::vector<std::string>>();
      }
    }
  }
}

ModelConfig config_of(const json& entry) {
  ModelConfig config;
  flatten(entry.at("config"), "", config);
  return config;
}

Recipe recipe_of(const json& keys) {
  Recipe recipe{.batch = keys.value("batch", 1),
                .seq_len = keys.value("seq_len", 0),
                .target_len = keys.value("target_len", 0),
                .image_size = keys.value("image_size", 0),
                .images_per_sample = 1,
                .image_pixels = keys.value("image_pixels", 0),
                .train_vision = keys.value("train_vision", false),
                .weights = keys.value("weights", "half") == "half" ? DType::half : DType::fp32,
                .autocast = keys.value("autocast", false),
                .fused_attention = keys.value("attention", "sdpa") == "sdpa",
                .checkpointed_share = keys.contains("checkpointing") ? 1.0 : 0.0,
                .lora_rank = keys.value("lora_rank", 0),
                .lora_targets = keys.value("lora_targets", std::vector<std::string>{}),
                .prefix_length = keys.value("prefix_length", 0)};
  if (keys.value("checkpointing", "") == "until_saved") recipe.recompute = Recompute::until_saved;
  if (recipe.lora_rank > 0) recipe.peft = PeftMethod::lora;
  if (recipe.prefix_length > 0) recipe.peft = PeftMethod::prefix;
  return recipe;
}

/// What record.py measures. It sees only the kernels that go through PyTorch's dispatcher.
struct Measured {
  double forward_kernels = 0;
  double backward_kernels = 0;
  double traffic = 0;
  double kept = 0;
  double peak = 0;
};

/// How far a block may be from the record.
struct Slack {
  double kernels = 0;
  double traffic = 0.05;  ///< The record doesn't see the zeros that slice_backward writes first.
  double kept = 0.01;
};

Slack slack_of(const std::string& type) {
  if (type == "bloom") return {.kernels = 3};  // Its GELU's backward is not followed term by term.
  if (type == "convnext") return {.kernels = 1, .traffic = 0.07};  // The CPU fuses the bias.
  if (type == "t5") return {.kernels = 3, .traffic = 0.18};  // Version 5 scales the scores by 1.
  // Version 5 stacks the experts' weights, and each expert's backward fills the whole stack.
  if (type == "mixtral") return {.kernels = 24, .traffic = 0.5, .kept = 0.03};
  return {};
}

double dispatched(const Operator& kernel) { return kernel.dispatched ? 1 : 0; }

double traffic_outside_products(const Operator& kernel) {
  return kernel.flops == Flops{} && (kernel.dispatched || kernel.name == "copy_")
             ? kernel.traffic.value()
             : 0;
}

double gradient_bytes(const Layer& layer) {
  double bytes = 0;
  for (const Segment& segment : layer.segments)
    bytes += segment.trainable ? segment.stored.value() : 0;
  return bytes;
}

Measured measure(const Workload& workload) {
  Measured total;
  for (const Layer& layer : workload.layers) {
    total.forward_kernels += layer.repeat * sum(layer, &Segment::forward, dispatched);
    total.backward_kernels += layer.repeat * (sum(layer, &Segment::recompute, dispatched) +
                                              sum(layer, &Segment::backward, dispatched));
    for (const Pass pass : {&Segment::forward, &Segment::recompute, &Segment::backward}) {
      total.traffic += layer.repeat * sum(layer, pass, traffic_outside_products);
    }
    total.kept += layer.repeat * layer.kept.value();
    total.peak = std::max(total.peak, total.kept + (layer.forward_peak - layer.kept).value());
  }
  double held = total.kept;
  for (std::size_t left = workload.layers.size(); left > 0; --left) {
    const Layer& layer = workload.layers[left - 1];
    for (int turn = 0; turn < layer.repeat; ++turn) {
      total.peak = std::max(total.peak, held + layer.backward_peak.value());
      held += gradient_bytes(layer) - layer.kept.value();
    }
  }
  return total;
}

TEST_CASE("real models have the reference's parameters and FLOPs, whatever the recipe") {
  const json models = read("validation/reference/models.json");
  REQUIRE(models.size() >= 30);
  for (const json& entry : models) {
    INFO(entry["name"].get<std::string>());
    const Recipe plain = recipe_of(entry);
    Recipe tuned = plain;
    tuned.batch = 3;
    tuned.fused_attention = false;
    tuned.fusion = {.chunked_head = true, .compiled = true};
    tuned.checkpointed_share = 0.4;
    double trainable = entry["parameters"];
    if (entry.contains("lora")) {
      const json& targets = entry["lora"]["targets"];
      tuned.peft = PeftMethod::lora;
      tuned.lora_rank = entry["lora"]["rank"];
      tuned.lora_targets = targets.is_array() ? targets : json::array({targets});
      tuned.quantization = Quantization::nf4;
      trainable = entry["lora"]["trainable_parameters"];
    }
    for (const Recipe& recipe : {plain, tuned}) {
      const ModelSize size = built(config_of(entry), recipe).size;
      CHECK(size.parameters == entry["parameters"].get<double>());
      CHECK(size.forward_per_sample.value() == within(1e-9, entry["forward_flops_per_sample"]));
    }
    CHECK(built(config_of(entry), tuned).size.trainable_parameters == trainable);
  }
}

TEST_CASE("variants and heads have PyTorch's parameters and FLOPs") {
  const json cases = read("tests/workload/oracle/recorded.json")["sizes"];
  REQUIRE(cases.size() >= 60);
  for (const json& entry : cases) {
    INFO(entry["config"].dump());
    const ModelSize size = built(config_of(entry), recipe_of(entry["recipe"])).size;
    CHECK(size.parameters == entry["parameters"].get<double>());
    CHECK(size.trainable_parameters == entry["trainable"].get<double>());
    CHECK(size.forward_per_sample.value() == within(1e-9, entry["flops"]));
  }
}

TEST_CASE("a pass launches, moves and holds what PyTorch's does") {
  const json cases = read("tests/workload/oracle/recorded.json")["passes"];
  REQUIRE(cases.size() >= 40);
  for (json entry : cases) {
    const std::string type = entry["config"]["model_type"];
    INFO(type, " ", entry["recipe"].dump());
    const Recipe recipe = recipe_of(entry["recipe"]);
    const Measured model = measure(built(config_of(entry), recipe));
    entry["config"].update(entry["deeper"]);
    const Measured deeper = measure(built(config_of(entry), recipe));
    const json& block = entry["block"];
    const json& whole = entry["model"];
    const Slack slack = slack_of(type);
    const auto per_block = [&](double Measured::*field) { return deeper.*field - model.*field; };
    CHECK(std::abs(per_block(&Measured::forward_kernels) -
                   block["forward_kernels"].get<double>()) <= slack.kernels);
    CHECK(std::abs(per_block(&Measured::backward_kernels) -
                   block["backward_kernels"].get<double>()) <= slack.kernels);
    CHECK(per_block(&Measured::traffic) == within(slack.traffic, block["traffic"]));
    CHECK(per_block(&Measured::kept) == within(slack.kept, block["kept"]));
    CHECK(model.kept == within(0.04, whole["kept"]));
    // CUDA's softmax has a temporary in backward that the CPU's lacks.
    CHECK(model.peak <= (recipe.fused_attention ? 1.01 : 1.13) * whole["peak"].get<double>());
    CHECK(model.peak >= 0.94 * whole["peak"].get<double>());
  }
}

TEST_CASE("the catalog's models have their published sizes") {
  // In billions, to the three digits or so that model cards and papers give.
  const json published = read("tests/workload/published_sizes.json");
  const json catalog = read("data/models.json");
  CHECK(catalog.size() == published.size());
  for (const auto& item : catalog.items()) {
    INFO(item.key());
    const Recipe recipe{.seq_len = 1024, .target_len = 8, .image_size = 224};
    const double billions = built(config_of(item.value()), recipe).size.parameters / 1e9;
    CHECK(billions == within(0.006, published.at(item.key())));
  }
}

}  // namespace
}  // namespace stepsim::workload
