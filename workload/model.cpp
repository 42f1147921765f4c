#include "workload/model.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/error.hpp"
#include "core/spelling.hpp"
#include "workload/captured/captured.hpp"
#include "workload/families/families.hpp"
#include "workload/families/llama.hpp"

namespace stepsim::workload {
namespace {

struct Family {
  std::string_view type;
  void (*trace)(Tape&, const Config&);
  ModelInputs inputs;             ///< Before the config is read.
  std::string_view telltale_key;  ///< A config of an unknown type that has it is likely akin.
};

template <Llama (*read)(const Config&)>
void like_llama(Tape& tape, const Config& config) {
  trace_llama(tape, read(config));
}

constexpr ModelInputs text(int length) { return {.max_seq_len = length}; }
constexpr ModelInputs convolutional(int side) {
  return {.modality = Modality::image,
          .image_size = side,
          .has_attention = false,
          .has_convolutions = true,
          .has_checkpointing = false};
}
constexpr ModelInputs with_images(int length) {
  return {.modality = Modality::text_and_image, .max_seq_len = length, .image_pixels = 448 * 448};
}

/// The more telling a family's key, the earlier it comes.
constexpr auto families = std::to_array<Family>({
    {"qwen2_5_vl", trace_qwen2_5_vl, with_images(32768), "vision_config.out_hidden_size"},
    {"qwen2_vl", trace_qwen2_vl, with_images(32768), "vision_config.embed_dim"},
    {"llava", trace_llava, with_images(2048), "vision_config.patch_size"},
    {"deepseek_v3", trace_deepseek_v3, text(4096), "kv_lora_rank"},
    {"qwen2_moe", like_llama<read_qwen2_moe>, text(32768), "shared_expert_intermediate_size"},
    {"qwen3_moe", like_llama<read_qwen3_moe>, text(32768), "moe_intermediate_size"},
    {"mixtral", like_llama<read_mixtral>, text(131072), "num_experts_per_tok"},
    {"chatglm", trace_chatglm, text(2048), "padded_vocab_size"},
    {"gemma2", like_llama<read_gemma2>, text(8192), "query_pre_attn_scalar"},
    {"t5", trace_t5, {.modality = Modality::text_to_text, .max_seq_len = 512}, "d_ff"},
    {"gpt2", trace_gpt2, text(1024), "n_embd"},
    {"gpt_neox", trace_gpt_neox, text(2048), "use_parallel_residual"},
    {"opt", trace_opt, text(2048), "ffn_dim"},
    {"falcon", trace_falcon, text(2048), "parallel_attn"},
    {"resnet", trace_resnet, convolutional(0), "layer_type"},
    {"convnext", trace_convnext, convolutional(224), "depths"},
    {"vit", trace_vit, {.modality = Modality::image, .image_size = 224}, "patch_size"},
    {"bert", trace_bert, text(512), "attention_probs_dropout_prob"},
    {"llama", like_llama<read_llama>, text(2048), "intermediate_size"},
    {"bloom", trace_bloom, {.has_fused_attention = false}},
    {"gemma", like_llama<read_gemma>, text(8192)},
    {"gemma3_text", like_llama<read_gemma3_text>, text(131072)},
    {"glm", like_llama<read_glm>, text(131072)},
    {"glm4", like_llama<read_glm4>, text(131072)},
    {"mistral", like_llama<read_mistral>, text(131072)},
    {"phi", trace_phi, text(2048)},
    {"phi3", like_llama<read_phi3>, text(4096)},
    {"qwen2", like_llama<read_qwen2>, text(32768)},
    {"qwen3", like_llama<read_qwen3>, text(32768)},
    {"roberta", trace_roberta, text(512)},
    {"xlm-roberta", trace_roberta, text(512)},
});

/// The language model inside it, else by its keys. Where those say little, by its name.
std::string nearest_type(const Config& config, std::string_view type) {
  const std::string_view inner = config.text("text_config.model_type", {});
  const bool known_inner = std::ranges::find(families, inner, &Family::type) != families.end();
  if (known_inner && !type.starts_with("llava")) return std::string{inner};

  const auto* by_keys = std::ranges::find_if(families, [&](const Family& family) {
    return !family.telltale_key.empty() && config.has(family.telltale_key);
  });
  if (by_keys != families.end() && by_keys->type != "llama") return std::string{by_keys->type};
  if (std::string slip = nearest_spelling(type, model_types()); !type.empty() && !slip.empty())
    return slip;
  std::string_view longest;
  for (const Family& family : families) {
    if (type.find(family.type) != std::string_view::npos && family.type.size() > longest.size())
      longest = family.type;
  }
  return std::string{longest.empty() ? "llama" : longest};
}

const Family& family_of(const Config& config) {
  const std::string_view type = config.text("model_type", {});
  const auto* found = std::ranges::find_if(families, [&](const Family& family) {
    return std::ranges::equal(type, family.type, {},
                              [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; });
  });
  if (found != families.end()) return *found;
  config.refuse("model_type",
                type.empty() ? "the config doesn't give its model type"
                             : fmt::format("unknown model type \"{}\"", type),
                fmt::format("the nearest family is {0}; to use it as an approximation, add --set "
                            "model.model_type={0} and give any sizes that your config names "
                            "otherwise by that family's keys (known types: {1})",
                            nearest_type(config, type), fmt::join(model_types(), ", ")));
}

void require_positive(int value, const char* key) {
  if (value < 1)
    throw InputError(key, fmt::format("this model can't run with {}", value), "give 1 or more");
}

void check_input_sizes(const Recipe& recipe, Modality modality) {
  if (modality == Modality::image) {
    require_positive(recipe.image_size, "training.image_size");
  } else {
    require_positive(recipe.seq_len, "training.seq_len");
  }
  if (modality == Modality::text_to_text)
    require_positive(recipe.target_len, "training.target_len");
}

void check_recipe(const Recipe& recipe) {
  require_positive(recipe.batch, "training.micro_batch");
  if (recipe.peft == PeftMethod::lora) require_positive(recipe.lora_rank, "training.peft.rank");
  if (recipe.peft == PeftMethod::prefix)
    require_positive(recipe.prefix_length, "training.peft.length");
  if (recipe.quantization != Quantization::none && recipe.peft == PeftMethod::none) {
    throw InputError(
        "training.quantization", "quantized weights can't be trained",
        "train adapters on them with training.peft.method=lora, or drop the quantization");
  }
}

void note_assumptions(const Config& config, const Family& family, std::vector<std::string>& notes) {
  const std::string_view depth =
      config.first_of({"num_hidden_layers", "n_layer", "num_layers", "depths"});
  const std::string_view width = config.first_of({"hidden_size", "n_embd", "d_ff", "hidden_sizes"});
  if (!(config.has(depth) && config.has(width)) &&
      family.inputs.modality != Modality::text_and_image) {
    notes.push_back(
        fmt::format("The config gives no width, or no number of layers, under a key that {} reads, "
                    "so this may be quite another model than yours. Each size that it leaves out "
                    "is that type's default: check the number of parameters.",
                    family.type));
  }
  const std::vector<std::string> classes = config.texts("architectures");
  if (classes.empty() || family.trace == trace_chatglm) return;
  if (classes.front().ends_with("Model") && !classes.front().ends_with("LMHeadModel")) {
    notes.push_back(
        fmt::format("{} has no head to train with, so its type's usual head is assumed; "
                    "model.architectures picks another.",
                    classes.front()));
  }
}

}  // namespace

ModelInputs inputs_of(const ModelConfig& model) {
  if (model.captured) return captured_inputs(*model.captured);
  const Config config{model};
  const Family& family = family_of(config);
  ModelInputs inputs = family.inputs;
  if (inputs.modality == Modality::image) {
    inputs.image_size = static_cast<int>(config.size("image_size", inputs.image_size));
    return inputs;
  }

  const std::string_view limit =
      config.first_of({"text_config.max_position_embeddings", "n_positions",
                       "max_position_embeddings", "seq_length", "max_sequence_length"});
  inputs.max_seq_len = static_cast<int>(config.size(limit, inputs.max_seq_len));
  // RoBERTa's positions start after the padding index.
  if (family.trace == trace_roberta) inputs.max_seq_len = std::max(1, inputs.max_seq_len - 2);
  if (family.trace == trace_chatglm) inputs.has_fused_attention = !is_first_chatglm(config);
  if (family.trace == trace_llava) {
    const double side = llava_image_side(config);
    inputs.image_pixels = static_cast<int>(std::min(side * side, 1e9));
  }
  return inputs;
}

Workload build(const ModelConfig& model, const Recipe& recipe, std::vector<std::string>& notes) {
  check_recipe(recipe);
  if (model.captured) return build_captured(*model.captured, recipe, notes);
  std::vector<AssumedSize> assumed;
  const Config whole{model, &assumed};
  const Family& family = family_of(whole);
  check_input_sizes(recipe, family.inputs.modality);
  const Config inner = whole.nested("text_config");
  const bool only_inner = family.inputs.modality == Modality::text && !inner.empty();
  if (only_inner) notes.emplace_back("Only the language model in text_config is simulated.");
  const Config& config = only_inner ? inner : whole;

  Recipe unsplit = recipe;
  unsplit.split = {};
  Tape tape{unsplit};
  family.trace(tape, config);
  tape.lora_targets().check(notes);
  if (tape.workload().size.trainable_parameters == 0) {
    throw InputError("training.peft.method", "this model has nothing that the method could train",
                     "train all of its weights: leave out training.peft");
  }
  note_assumptions(config, family, notes);
  tape.workload().size.assumed = std::move(assumed);
  if (!recipe.split.cuts_layers() && !recipe.split.stages) return std::move(tape.workload());

  Tape part{recipe};
  family.trace(part, config);
  part.workload().size = std::move(tape.workload().size);
  return std::move(part.workload());
}

std::vector<std::string_view> model_types() {
  std::vector<std::string_view> types;
  types.reserve(families.size());
  for (const Family& family : families) types.push_back(family.type);
  std::ranges::sort(types);
  return types;
}

}  // namespace stepsim::workload
