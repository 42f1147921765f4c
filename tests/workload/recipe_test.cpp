// What each part of a recipe changes, against sums done by hand.
#include <random>

#include "tests/workload/support.hpp"

namespace stepsim::workload {
namespace {

// Llama-2-7B, whose sizes are the type's defaults, on 2 x 1024 tokens.
constexpr double h = 4096;
constexpr double f = 11008;
constexpr double heads = 32;
constexpr double vocabulary = 32000;
constexpr double length = 1024;
constexpr double tokens = 2 * length;
constexpr double matrices = 4 * h * h + 3 * h * f;
constexpr double exact = 1e-9;

ModelConfig model(std::string type) { return {.values = {{"model_type", std::move(type)}}}; }

Recipe plain() { return {.batch = 2, .seq_len = 1024}; }

Recipe with_lora(std::vector<std::string> targets) {
  Recipe recipe = plain();
  recipe.autocast = true;
  recipe.peft = PeftMethod::lora;
  recipe.lora_rank = 8;
  recipe.lora_targets = std::move(targets);
  return recipe;
}

Layer llama_block(const Recipe& recipe) { return last_block(built(model("llama"), recipe)); }

const Segment& segment(const Layer& layer, std::string_view name) {
  const auto found = std::ranges::find(layer.segments, name, &Segment::name);
  REQUIRE(found != layer.segments.end());
  return *found;
}

double attention_flops(const Layer& layer, Pass pass) {
  return sum(layer, pass, [](const Operator& kernel) {
    return kernel.kind == OperatorKind::attention ? kernel.flops.value() : 0;
  });
}

double traffic(const Layer& layer, Pass pass) {
  return sum(layer, pass, [](const Operator& kernel) { return kernel.traffic.value(); });
}

TEST_CASE("a Linear's backward is two products with their own shapes") {
  const Layer block = llama_block(plain());
  const Segment& gate = segment(block, "gate_proj");
  const auto shape = [](const Operator& kernel) {
    return std::array{kernel.m, kernel.n, kernel.k};
  };
  CHECK(shape(gate.forward.at(0)) == std::array{tokens, f, h});
  CHECK(shape(gate.backward.at(0)) == std::array{tokens, h, f});
  CHECK(shape(gate.backward.at(1)) == std::array{f, h, tokens});
  CHECK(gate.forward[0].traffic.value() == 2 * (tokens * h + h * f + tokens * f));
  CHECK(block.repeat == 32);
}

TEST_CASE("fused attention skips what the causal mask and the window hide") {
  const Layer block = llama_block(plain());
  CHECK(attention_flops(block, &Segment::forward) == 2 * tokens * length * h);
  CHECK(attention_flops(block, &Segment::backward) == 5 * tokens * length * h);

  // A window of a quarter leaves the triangle less one of three quarters the side: 7/16 of it.
  ModelConfig mistral = model("mistral");
  mistral.values["sliding_window"] = length / 4;
  CHECK(attention_flops(last_block(built(mistral, plain())), &Segment::forward) ==
        2 * tokens * length * h * 7 / 16);
}

TEST_CASE("the loss holds 10, 4 and 12 bytes a logit, and less when fused") {
  ModelConfig narrow = model("llama");
  narrow.values["hidden_size"] = 32.0;
  const double logits = tokens * vocabulary;
  Recipe recipe = plain();
  const Layer head = built(narrow, recipe).layers.back();
  CHECK(head.forward_peak.value() / logits == within(0.01, 10));
  CHECK(head.kept.value() / logits == within(0.01, 4));
  CHECK((head.kept + head.backward_peak).value() / logits == within(0.01, 12));
  CHECK(head.output.value() == 2 * logits);

  recipe.fusion.loss = true;
  const Layer fused = built(narrow, recipe).layers.back();
  CHECK((fused.kept + fused.backward_peak + fused.output).value() / logits == within(0.01, 2));

  recipe.fusion.chunked_head = true;
  const Layer chunked = built(narrow, recipe).layers.back();
  CHECK((chunked.kept + chunked.backward_peak).value() / logits < 0.1);
  CHECK(flops(chunked, &Segment::backward) == within(exact, 4 * logits * 32));
}

TEST_CASE("checkpointing keeps a block's input, and each policy runs its part again") {
  Recipe recipe = plain();
  const Layer unchecked = llama_block(recipe);
  recipe.checkpointed_share = 1;
  const Layer whole = llama_block(recipe);
  CHECK(whole.kept.value() == 2 * tokens * h);
  CHECK(flops(whole, &Segment::recompute) == flops(whole, &Segment::forward));
  CHECK(whole.backward_peak > unchecked.kept);

  recipe.recompute = Recompute::until_saved;  // down_proj saves its input before it runs.
  CHECK(kernels(llama_block(recipe), &Segment::recompute, OperatorKind::gemm) == 6);

  recipe.recompute = Recompute::cheap_operators;  // Kept: input, q, v, attention, gate, down.
  const Layer selective = llama_block(recipe);
  CHECK(flops(selective, &Segment::recompute) == 2 * tokens * (2 * h * h + h * f));
  CHECK(selective.kept.value() == tokens * (2 * (5 * h + f) + 4 * heads));
}

TEST_CASE("fused GPT blocks keep what Megatron's paper derives") {
  // Korthikanti et al. 2022: 34 h + 5 a s bytes a token, and 34 h with selective recomputation.
  Recipe recipe = plain();
  recipe.fused_attention = false;
  recipe.fusion = {.norm = true, .pointwise = true, .softmax = true};
  CHECK(last_block(built(model("gpt2"), recipe)).kept.value() / tokens ==
        within(0.001, 34 * 768 + 5 * 12 * length));
  recipe.checkpointed_share = 1;
  recipe.recompute = Recompute::attention_core;
  const Layer selective = last_block(built(model("gpt2"), recipe));
  CHECK(selective.kept.value() / tokens == within(0.001, 34 * 768));
  CHECK(flops(selective, &Segment::recompute) == 2 * tokens * length * 768);
}

TEST_CASE("a checkpointed share splits the blocks in two") {
  Recipe recipe = plain();
  recipe.checkpointed_share = 0.25;
  const Workload workload = built(model("llama"), recipe);
  REQUIRE(workload.layers.size() == 4);
  CHECK(workload.layers[1].repeat == 8);
  CHECK(flops(workload.layers[1], &Segment::recompute) > 0);
  CHECK(workload.layers[2].repeat == 24);
  CHECK(flops(workload.layers[2], &Segment::recompute) == 0);
}

TEST_CASE("in a pipeline every stage has its share of the checkpointed blocks") {
  Recipe recipe = plain();
  recipe.checkpointed_share = 0.25;
  recipe.split.stages = true;
  std::vector<bool> recomputed;
  for (const Layer& layer : built(model("llama"), recipe).layers) {
    if (layer.role == LayerRole::block)
      recomputed.insert(recomputed.end(), layer.repeat, flops(layer, &Segment::recompute) > 0);
  }
  REQUIRE(recomputed.size() == 32);
  for (auto stage = recomputed.begin(); stage != recomputed.end(); stage += 4)
    CHECK(std::count(stage, stage + 4, true) == 1);
}

TEST_CASE("autocast's weight casts are kept, or only cached where the block is checkpointed") {
  Recipe recipe = plain();
  recipe.weights = DType::fp32;
  recipe.autocast = true;
  CHECK(llama_block(recipe).kept.value() ==
        tokens * (34 * h + 8 * f + 4 * heads + 8) + 2 * matrices);
  CHECK(llama_block(recipe).cached.value() == 0);
  recipe.checkpointed_share = 1;
  CHECK(llama_block(recipe).cached.value() == 2 * matrices);
}

TEST_CASE("compiling leaves the products, and a kernel or two between them") {
  Recipe recipe = plain();
  recipe.weights = DType::fp32;
  recipe.autocast = true;
  const Layer eager = llama_block(recipe);
  recipe.fusion.compiled = true;
  const Layer compiled = llama_block(recipe);
  // 7 products, 7 weight casts, attention, 2 norms, 2 rotations, SwiGLU and the last add.
  CHECK(sum(compiled, &Segment::forward, [](const Operator&) { return 1; }) == 21);
  CHECK(flops(compiled, &Segment::backward) == flops(eager, &Segment::backward));
  CHECK(traffic(compiled, &Segment::backward) < traffic(eager, &Segment::backward));
  // Two fp32 inputs of norms, their 16-bit results, q, k, v, attention; gate, up, their product.
  CHECK(compiled.kept.value() == tokens * (20 * h + 6 * f + 4 * heads + 8) + 2 * matrices);
}

TEST_CASE("with LoRA nothing runs backward below the first adapter, unless checkpointed") {
  Recipe recipe = with_lora({"down_proj"});
  const Workload workload = built(model("llama"), recipe);
  CHECK(workload.layers[1].repeat == 1);
  CHECK(kernels(workload.layers[1], &Segment::backward, OperatorKind::gemm) == 3);
  CHECK(kernels(workload.layers[2], &Segment::backward, OperatorKind::gemm) == 7 + 4);
  CHECK(segment(workload.layers[2], "lora_A").stored.value() == 4 * 8 * f);
  CHECK(segment(workload.layers[2], "lora_A").trainable);
  CHECK_FALSE(segment(workload.layers[2], "down_proj").trainable);
  recipe.checkpointed_share = 1;
  CHECK(llama_block(recipe).repeat == 32);
}

TEST_CASE("quantized weights are expanded at each use and never kept") {
  Recipe recipe = with_lora({"q_proj"});
  const Layer unquantized = llama_block(recipe);
  recipe.quantization = Quantization::nf4;
  const Workload workload = built(model("llama"), recipe);
  const Layer& block = last_block(workload);
  CHECK(segment(block, "up_proj").stored.value() / (h * f) == within(0.001, 0.516));
  CHECK(segment(workload.layers.back(), "lm_head").stored.value() == 2 * vocabulary * h);
  // Two kernels a matrix: its scales, then its weights.
  CHECK(kernels(block, &Segment::forward, OperatorKind::dequantize) == 14);
  CHECK(kernels(block, &Segment::backward, OperatorKind::dequantize) == 14);
  CHECK(block.kept == unquantized.kept);

  recipe.quantization = Quantization::int8;
  CHECK(sum(llama_block(recipe), &Segment::forward, [](const Operator& kernel) {
          return kernel.type == DType::int8 ? kernel.flops.value() : 0;
        }) == 2 * tokens * matrices);
}

TEST_CASE("fp8 takes the blocks' Linears and leaves the head") {
  Recipe recipe = plain();
  recipe.fp8 = true;
  const auto in_fp8 = [](const Operator& kernel) {
    return kernel.type == DType::fp8 ? kernel.flops.value() : 0;
  };
  for (const bool compiled : {false, true}) {
    recipe.fusion.compiled = compiled;
    const Workload workload = built(model("llama"), recipe);
    CHECK(sum(last_block(workload), &Segment::backward, in_fp8) == 4 * tokens * matrices);
    CHECK(sum(workload.layers.back(), &Segment::forward, in_fp8) == 0);
  }
}

TEST_CASE("the host waits for each expert, unless they are grouped") {
  const auto waits = [](const Operator& kernel) { return kernel.waits_for_gpu; };
  Recipe recipe = plain();
  const Layer looped = last_block(built(model("mixtral"), recipe));
  CHECK(sum(looped, &Segment::forward, waits) == 1 + 8);
  recipe.fusion.pointwise = true;
  const Layer grouped = last_block(built(model("mixtral"), recipe));
  CHECK(sum(grouped, &Segment::forward, waits) == 1);
  CHECK(flops(grouped, &Segment::backward) == flops(looped, &Segment::backward));
}

TEST_CASE("only 16-bit convolutions on NCHW pay for transposes") {
  const auto transposes = [](const Recipe& recipe) {
    return sum(last_block(built(model("resnet"), recipe)), &Segment::backward,
               [](const Operator& kernel) {
                 return kernel.name.starts_with("nchw") || kernel.name.starts_with("nhwc");
               });
  };
  Recipe recipe{.batch = 8, .image_size = 224, .weights = DType::fp32};
  CHECK(transposes(recipe) == 0);
  recipe.autocast = true;
  CHECK(transposes(recipe) == 3 * 2 * 3);  // Convolutions, gradients, tensors of each.
  recipe.channels_last = true;
  CHECK(transposes(recipe) == 0);
}

TEST_CASE("a frozen vision tower runs forward only, and not at all without images") {
  Recipe recipe = plain();
  recipe.images_per_sample = 1;
  const Layer tower = built(model("llava"), recipe).layers[1];
  CHECK(flops(tower, &Segment::forward) == 2 * 577 * (24 * 1024 * 1024 + 4 * 577 * 1024.0));
  CHECK(flops(tower, &Segment::backward) == 0);
  CHECK(tower.kept.value() == 0);
  recipe.images_per_sample = 0;
  CHECK(built(model("llava"), recipe).size.forward_per_sample ==
        built(model("llama"), recipe).size.forward_per_sample);
}

Recipe random_recipe(std::mt19937& random, Modality modality) {
  const auto coin = [&] { return random() % 2 == 0; };
  Recipe recipe{.batch = coin() ? 1 : 3,
                .seq_len = 777,
                .target_len = 33,
                .image_size = 224,
                .images_per_sample = 1,
                .image_pixels = 200'000,
                .train_vision = coin(),
                .weights = coin() ? DType::fp32 : DType::half,
                .autocast = coin(),
                .fp8 = random() % 4 == 0,
                .channels_last = coin(),
                .fused_attention = coin(),
                .fusion = {coin(), coin(), coin(), coin(), coin(), coin(), coin(), coin()},
                .checkpointed_share = static_cast<double>(random() % 3) / 2,
                .recompute = static_cast<Recompute>(random() % 4)};
  if (modality != Modality::image && coin()) {
    recipe.peft = coin() ? PeftMethod::lora : PeftMethod::prefix;
    recipe.lora_rank = recipe.prefix_length = 8;
    recipe.quantization = static_cast<Quantization>(random() % 4);
  }
  return recipe;
}

TEST_CASE("every type gives a sound workload under any recipe") {
  std::mt19937 random{1};
  for (const std::string_view type : model_types()) {
    const ModelConfig config = model(std::string{type});
    for (int trial = 0; trial < 40; ++trial) {
      INFO(std::string{type}, " trial ", trial);
      const Workload workload = built(config, random_recipe(random, inputs_of(config).modality));
      CHECK(workload.layers.front().role == LayerRole::stem);
      CHECK(workload.layers.back().role == LayerRole::head);
      CHECK(flops(workload.layers.back(), &Segment::backward) > 0);
      for (const Layer& layer : workload.layers) {
        CHECK(layer.forward_peak.value() >= layer.kept.value() * (1 - exact));
        for (const Pass pass : {&Segment::forward, &Segment::recompute, &Segment::backward}) {
          CHECK(sum(layer, pass, [](const Operator& kernel) {
                  return !(kernel.traffic >= Bytes{} && kernel.traffic < Bytes{1e13} &&
                           kernel.count >= 1);
                }) == 0);
        }
        CHECK(flops(layer, &Segment::recompute) <= flops(layer, &Segment::forward));
        CHECK(flops(layer, &Segment::backward) <= 2.5 * flops(layer, &Segment::forward));
      }
    }
  }
}

}  // namespace
}  // namespace stepsim::workload
