#include "report/plan/layouts.hpp"

#include <fmt/format.h>

#include <vector>

#include "core/degrees.hpp"
#include "core/finding.hpp"
#include "core/words.hpp"
#include "report/phrases.hpp"
#include "report/plan/reasons.hpp"

namespace stepsim::report {
namespace {

Framework framework_of(const Plan& plan) { return *plan.result().scenario.training.framework; }

std::string rival_text(const Plan& rival) {
  return fmt::format("{} on {}, {}", strategy_text(rival), counted(rival.gpus(), "GPU"),
                     outcome_text(rival));
}

}  // namespace

std::string_view framework_text(const Plan& plan) {
  const Framework framework = framework_of(plan);
  if (framework == Framework::megatron) return "Megatron";
  return framework == Framework::hf_trainer ? "the Trainer" : name_of(framework);
}

std::string layout_text(const Plan& plan) {
  return degrees_text(degrees_of(plan.scenario.training), plan.gpus());
}

std::string stages_text(const Training& training) {
  if (degrees_of(training).stages == 1) return "";
  std::string text = fmt::format("{} stages under {}", *training.pipeline_parallel,
                                 name_of(*training.pipeline_schedule));
  if (*training.virtual_stages > 1)
    text += fmt::format(", interleaved in {} chunks each", *training.virtual_stages);
  if (training.first_stage_layers.has_value())
    text += fmt::format(", {} on the first", counted(*training.first_stage_layers, "layer"));
  if (training.last_stage_layers.has_value())
    text += fmt::format(", {} on the last", counted(*training.last_stage_layers, "layer"));
  return text;
}

std::string layers_text(const Training& training) {
  const Degrees degrees = degrees_of(training);
  std::vector<std::string> parts;
  if (degrees.tensor > 1) {
    parts.push_back(
        fmt::format("split among {} GPUs, {} sequence parallelism{}", degrees.tensor,
                    training.sequence_parallel == true ? "with" : "without",
                    training.overlap_tensor_comm == true ? " and overlapped traffic" : ""));
  }
  if (degrees.context > 1) {
    parts.push_back(
        fmt::format("each text split among {} GPUs, by {}", degrees.context,
                    training.context_method == ContextMethod::ring ? "ring" : "all-to-all"));
  }
  if (degrees.expert > 1)
    parts.push_back(fmt::format("experts spread over {} GPUs", degrees.expert));
  return joined(parts, "; ");
}

std::string framework_remark(const Planning& planning) {
  const std::optional<Plan>& other = planning.other_framework;
  if (!planning.chose_framework) {
    if (!other || planning.plans.empty()) return "";
    return fmt::format(
        "You named no framework, so this is for the Trainer ({}). {}'s best is {}. A move is "
        "advised only from a gain of {}. To plan for it, give --framework {}.",
        outcome_text(planning.plans.front()), framework_text(*other), rival_text(*other),
        percent_text(least_gain_of_a_move), name_of(framework_of(*other)));
  }
  const Plan& plan = planning.plans.empty() ? *planning.nearest->closest : planning.plans.front();
  std::string staying = "The Trainer has no plan on these GPUs.";
  if (other) {
    staying = fmt::format(
        "The Trainer's best ({} on {}) takes {} as long. To plan for it, give --framework "
        "hf-trainer.",
        strategy_text(*other), counted(other->gpus(), "GPU"), times_text(other->time / plan.time));
  } else if (splits_model(planning.question.scenario.training)) {
    staying = "The Trainer does not launch the degrees that you state.";
  }
  return fmt::format(
      "You named no framework, and this is for {}, not the Trainer: it has its own training script "
      "and format of checkpoints. {}",
      framework_text(plan), staying);
}

}  // namespace stepsim::report
