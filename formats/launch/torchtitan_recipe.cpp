// A recipe for torchtitan 0.4. jobs/python/ reads it back, so every setting is a plain value.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/words.hpp"
#include "formats/launch/frameworks.hpp"
#include "formats/launch/torchtitan.hpp"
#include "formats/layouts/torchtitan.hpp"

namespace stepsim::formats {
namespace {

std::string python_of(const Node& value) { return titan_literal(value, TitanConfig::recipe); }

bool gathers_keys(const TitanJob& job) {
  return job.layout.degrees().context > 1 &&
         job.layout.training.context_method != ContextMethod::ulysses;
}

Node::Map recipe_settings(const TitanJob& job) {
  const Training& training = job.layout.training;
  const Degrees degrees = job.layout.degrees();
  Node::Map settings{{"training.max_context_length", training.seq_len.value_or(1)}};
  for (const auto group : {torchtitan_batch, torchtitan_degrees, torchtitan_stages}) {
    const Node::Map more = group(job.layout, TitanConfig::recipe);
    settings.insert(settings.end(), more.begin(), more.end());
  }
  // A config with this degree is refused until its attention is transformed.
  std::erase_if(settings,
                [](const auto& each) { return each.first.ends_with("context_parallel_degree"); });
  settings.insert(
      settings.end(),
      {{"parallelism.enable_sequence_parallel",
        only_if(degrees.tensor > 1, training.sequence_parallel == true)},
       {"parallelism.fsdp_defer_gradient_reduction",
        only_if(degrees.stages == 1 && training.sync_every_pass == false)},
       {"training.steps", steps_of(job.result)},
       {"training.dtype", only_if(training.precision == Precision::pure_bf16, "bfloat16")},
       {"training.mixed_precision_param",
        only_if(*training.precision <= Precision::tf32, "float32")},
       {"training.mixed_precision_reduce",
        only_if(training.reduce_dtype == ReduceType::bf16, "bfloat16")},
       {"training.enable_cpu_offload", only_if(offloads_state(training))}});
  return settings;
}

std::string keyword_lines(const Node::Map& settings, std::string_view section, int indent) {
  std::string lines;
  for (const auto& [name, value] : settings) {
    if (value.is_null() || !name.starts_with(section)) continue;
    lines +=
        fmt::format("{:{}}{}={},\n", "", indent, name.substr(section.size()), python_of(value));
  }
  return lines;
}

std::string model_arguments_of(const TitanJob& job) {
  const Training& training = job.layout.training;
  std::string arguments = fmt::format("{}, seq_len={}, parallelism=parallelism",
                                      python_of(job.flavor.name), training.seq_len.value_or(1));
  if (gathers_keys(job)) arguments += R"(, attn_backend="flex")";
  // It has no other kind of fp8.
  if (training.precision == Precision::fp8 &&
      job.result.scenario.cluster.gpu->front().architecture >= Architecture::blackwell) {
    arguments += ", converters=[MXFP8LinearConverter.Config()]";
  }
  return arguments;
}

std::string trainer_lines_of(const TitanJob& job) {
  const Training& training = job.layout.training;
  std::string loss = "CrossEntropyLoss.Config(global_vocab_size=decoder_vocab_size(model))";
  if (training.fused_loss == true)
    loss = fmt::format("ChunkedLossWrapper.Config(\n            loss_fn={}\n        )", loss);
  std::string lines = fmt::format(
      R"(        activation_remat={},
        loss={},
        optim=Optim.Config(
            optimizer=OptimizersContainer.Config(
                optimizers=[AdamW.Config(pattern=".*", lr=3e-4, {})]
            )
        ),
)",
      *torchtitan_recomputation(job.layout, TitanConfig::recipe).front().second.text(), loss,
      training.optimizer == Optimizer::adamw ? "fused=False, foreach=True" : "fused=True");
  if (const Setting<double>& interval = training.save.interval.every_steps; interval.stated()) {
    lines += fmt::format("        checkpointer=CheckpointManager.Config(interval={}),\n",
                         python_of(std::ceil(*interval)));
  }
  if (offloads_state(training))
    lines += "        debug=DebugConfig(distinct_seed_mesh_axes=[\"pp\", \"dp_shard\"]),\n";
  return lines;
}

std::vector<std::string> transforms_of(const TitanJob& job) {
  const Training& training = job.layout.training;
  const Degrees degrees = job.layout.degrees();
  const bool is_latent = job.flavor.family == "deepseek_v3";
  std::vector<std::string> transforms;
  if (degrees.context > 1) {
    transforms.push_back(fmt::format(
        "ContextParallelTransform(\n            inner_attention_map={{{}}}\n        )",
        gathers_keys(job) ? (is_latent ? "MLAAttention: AllGatherKVMLAFlexAttention"
                                       : "FlexInnerAttention: AllGatherKVFlexInnerAttention")
                          : (is_latent ? "MLAAttention: UlyssesMLAAttention"
                                       : "VarlenInnerAttention: UlyssesVarlenInnerAttention")));
  }
  if (degrees.tensor > 1 && training.sequence_parallel == true &&
      training.overlap_tensor_comm == true) {
    transforms.emplace_back(
        "AsyncTensorParallelTransform(\n            enable_sequence_parallel=True, "
        "disable_inplace_wgrad_accum=True\n        )");
  }
  if (training.peft.method == PeftMethod::lora)
    transforms.push_back(fmt::format("LoRATransform(rank={})", *training.peft.rank));
  return transforms;
}

/// Of every name of torchtitan's that `body` uses.
std::string imports_of(const std::string& body, std::string_view family) {
  std::map<std::string, std::set<std::string>> names{
      {fmt::format("from torchtitan.models.{} import", family), {"build_model_config"}}};
  for (const std::string& word : split(body, " \n.,:=()[]{}")) {
    const std::string line = recipe_import(word);
    if (!line.empty()) names[line.substr(0, line.rfind(' '))].insert(word);
  }
  std::string text;
  for (const auto& [start, used] : names) text += fmt::format("{} {}\n", start, joined(used, ", "));
  return text;
}

}  // namespace

std::string torchtitan_recipe(const TitanJob& job) {
  const Node::Map settings = recipe_settings(job);
  std::string body = fmt::format(
      R"(def {}() -> Trainer.Config:
    parallelism = ParallelismConfig(
{}{}    )
    model = build_model_config(
        {}
    )
    config = Trainer.Config(
        model=model,
        parallelism=parallelism,
        training=TrainingConfig(
{}            disable_cuda_graphs=True,  # As it was simulated.
        ),
{}        # Put your own tokenizer and data here.
        hf_assets_path={},
        dataloader=GrainDataLoader.Config(
            dataset=ConcatThenSplitPackingConfig(dataset=DATASETS["c4"])
        ),
    )
)",
      recipe_function, keyword_lines(settings, "parallelism.", 8),
      gathers_keys(job)
          ? "        context_parallel_load_balancer=HeadTailCPLoadBalancer.Config(),\n"
          : "",
      model_arguments_of(job), keyword_lines(settings, "training.", 12), trainer_lines_of(job),
      python_of(job.assets()));
  if (const int context = job.layout.degrees().context; context > 1)
    body += fmt::format("    config.parallelism.context_parallel_degree = {}\n", context);
  if (const std::vector<std::string> transforms = transforms_of(job); !transforms.empty()) {
    body += fmt::format(
        "    transforms = [\n        {},\n    ]\n    config = apply_transforms(config, "
        "transforms)\n",
        joined(transforms, ",\n        "));
  }
  return fmt::format(
      "\"\"\"Written by stepsim plan, for torchtitan 0.4. launch.sh starts it.\"\"\"\n\n{}\n\n{}"
      "    return config\n",
      imports_of(body, job.flavor.family), body);
}

}  // namespace stepsim::formats
