#include "formats/layouts/megatron.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/words.hpp"
#include "formats/launch/configs.hpp"
#include "formats/launch/frameworks.hpp"
#include "formats/launch/scripts.hpp"

namespace stepsim::formats {
namespace {

std::string flag_array(std::string_view comment, std::string_view name,
                       std::initializer_list<Node::Map> groups) {
  std::string text = fmt::format("\n# {}\n{}=(\n", comment, name);
  for (const Node::Map& group : groups) {
    for (auto [flag, value] : group) {
      if (value.is_null()) continue;
      std::ranges::replace(flag, '_', '-');
      text.append("  --").append(flag);
      if (value.text()) text.append(" ").append(shell_word(*value.text()));
      if (value.number()) text += fmt::format(" {}", *value.number());
      text += '\n';
    }
  }
  return text + ")\n";
}

Node::Map kernel_flags(const Training& training) {
  const std::string precision = mixed_precision_of(training);
  const bool is_fp16 = precision == "fp16" || training.precision == Precision::pure_fp16;
  const bool is_fp32 = *training.precision <= Precision::tf32;
  const Attention attention = training.attention.value_or(Attention::sdpa);
  const Optimizer optimizer = *training.optimizer;
  return {{is_fp16 ? "fp16" : "bf16", only_if(!is_fp32)},
          {"fp8_format", only_if(precision == "fp8", "hybrid")},
          {"accumulate_allreduce_grads_in_fp32",
           only_if(is_fp16 && training.reduce_dtype == ReduceType::fp32)},
          {"attention_backend",
           only_if(attention != Attention::sdpa, attention == Attention::cudnn   ? "fused"
                                                 : attention == Attention::eager ? "unfused"
                                                                                 : "flash")},
          {"flash_attention_version", only_if(attention == Attention::flash3, 3)},
          {"cross_entropy_loss_fusion", only_if(training.fused_loss == true)},
          {"optimizer", only_if(optimizer == Optimizer::sgd || optimizer == Optimizer::lion,
                                name_of(optimizer))}};
}

Node::Map length_flags(const Scenario& scenario) {
  const Training& training = scenario.training;
  Node::Map flags{{"num_workers", only_if(scenario.data.workers.stated(), *scenario.data.workers)}};
  if (!training.seq_len.has_value()) return flags;
  flags.emplace_back(training.target_len.has_value() ? "encoder_seq_length" : "seq_length",
                     *training.seq_len);
  if (training.target_len.has_value())
    flags.emplace_back("decoder_seq_length", *training.target_len);
  return flags;
}

Node::Map run_flags(const Result& result, double vocabulary) {
  const Setting<double>& interval = result.scenario.training.save.interval.every_steps;
  return {{"mock_data", true},
          {"tokenizer_type", "NullTokenizer"},
          {"vocab_size", only_if(vocabulary > 0, vocabulary)},
          {"train_iters", steps_of(result)},
          {"lr", 1e-4},
          {"log_interval", 10},
          {"eval_iters", 0},
          {"eval_interval", 1000},
          {"save", only_if(interval.stated(), "checkpoints")},
          {"save_interval", only_if(interval.stated(), std::ceil(interval.value_or(0)))}};
}

/// The simulator's own notes have the refusals that need no knowledge of these flags.
void add_megatron_refusals(const Result& result, const MegatronModel& model,
                           std::vector<std::string>& notes) {
  const Training& training = result.scenario.training;
  const Degrees degrees = degrees_of(training);
  const Node flags = model.flags;
  const Node* const untied = flags.find("untie_embeddings_and_output_weights");
  if (uses_fsdp(training) && training.fsdp_version == 2 &&
      (degrees.stages * degrees.expert > 1 || (untied && untied->is_null()) ||
       training.precision == Precision::fp16)) {
    notes.emplace_back(
        "Megatron will refuse fsdp_version: 2 with a pipeline, expert_parallel, tied embeddings or "
        "fp16.");
  }
}

}  // namespace

double steps_of(const Result& result) {
  constexpr double steps_to_time = 100;
  return result.whole_job ? std::ceil(result.whole_job->steps) : steps_to_time;
}

LaunchFiles megatron_files(const Plan& plan, const std::string& program) {
  const Scenario& scenario = plan.result().scenario;
  const MegatronModel model = megatron_model(plan.result());
  const JobLayout layout{scenario.training, plan.gpus(), model.layers};

  Launch launch;
  for (const auto& [name, value] : megatron_environment(layout)) {
    launch.exports +=
        value.is_null() ? fmt::format("unset {}  # Sharded weights need several queues.\n", name)
                        : fmt::format("export {}=1  # Megatron needs it to split a layer.\n", name);
  }
  launch.settings =
      flag_array("The model's shape. To load a checkpoint, add its norm's epsilon and RoPE's base.",
                 "MODEL_FLAGS", {model.flags}) +
      flag_array("The plan.", "PLAN_FLAGS",
                 {megatron_degrees(layout), megatron_stages(layout), megatron_batch(layout),
                  length_flags(scenario), megatron_sharding(layout), megatron_offload(layout),
                  megatron_recomputation(layout), kernel_flags(scenario.training)}) +
      flag_array("Random tokens, to time it. Put your data, tokenizer and learning rate here.",
                 "RUN_FLAGS", {run_flags(plan.result(), model.vocabulary)}) +
      (program.empty() ? "\n# Start it in Megatron-LM's folder." : "");
  launch.command = shell_word(program.empty() ? model.program : program) +
                   R"( "${MODEL_FLAGS[@]}" "${PLAN_FLAGS[@]}" "${RUN_FLAGS[@]}")";

  LaunchFiles made{{{"launch.sh", launch_script(plan, launch)}}, model.notes};
  add_megatron_refusals(plan.result(), model, made.notes);
  const std::vector<std::string> lost = lost_settings(plan, made.files, "Megatron");
  made.notes.insert(made.notes.end(), lost.begin(), lost.end());
  if (scenario.data.padding == Padding::longest)
    made.notes.emplace_back("Megatron packs texts to seq_len, so it cannot run padding: longest.");
  return made;
}

}  // namespace stepsim::formats
