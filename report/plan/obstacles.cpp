#include "report/plan/obstacles.hpp"

#include <fmt/format.h>

#include "core/degrees.hpp"
#include "core/words.hpp"
#include "report/phrases.hpp"
#include "report/plan/reasons.hpp"

namespace stepsim::report {
namespace {

std::string batch_text(Range<double> batch) {
  return batch.low == batch.high
             ? count_text(batch.low)
             : fmt::format("{} to {}", count_text(batch.low), count_text(batch.high));
}

std::string obstacle_text(const Planning& planning) {
  const PlanQuestion& question = planning.question;
  const Nearest& nearest = *planning.nearest;
  switch (nearest.obstacle) {
    case Obstacle::deadline:
      return fmt::format("No plan meets the deadline of {}{}: the fastest takes {} on {}.",
                         text_of(*question.deadline), question.budget ? " within the budget" : "",
                         outcome_text(*nearest.closest), hardware_text(*nearest.closest));
    case Obstacle::budget:
      return fmt::format("No plan keeps the budget of {}: the cheapest takes {} on {}.",
                         money_text(*question.budget), outcome_text(*nearest.closest),
                         hardware_text(*nearest.closest));
    case Obstacle::memory:
      return fmt::format("No plan fits: the nearest, {} on {}, {}.",
                         strategy_text(*nearest.closest), hardware_text(*nearest.closest),
                         shortage_text(*nearest.closest));
    case Obstacle::global_batch:
      break;
  }
  return fmt::format(
      "No plan has a global batch of {}: {} x micro-batch x accumulation steps cannot make it {}.",
      batch_text(planning.global_batch),
      has_degrees(*question.scenario.training.framework) || splits_model(question.scenario.training)
          ? "data-parallel ranks (GPUs over tensor x pipeline x context)"
          : "GPUs",
      nearest.closest ? "on enough GPUs to hold the job" : "with the settings that you state");
}

std::string change_text(const KeyChange& change) {
  const auto& [key, value] = change;
  if (value == "null") return "leave " + key + " to the search";
  if (key == "plan.deadline") return "allow " + value;
  if (key == "plan.budget") return "raise the budget to " + value;
  if (key == "plan.global_batch") return "take a global batch of " + value;
  if (key == "plan.headroom") return "keep no memory spare, and risk running out";
  if (key == "cluster.gpus_per_node") return "have " + value + " GPUs in a node";
  if (key == "cluster.nodes") return "have " + value + " nodes";
  if (key == "cluster.ram") return "have " + value + " of RAM";
  if (key == "cluster.nvme_speed") return "have an NVMe drive of " + value + " to offload to";
  if (key == "cluster.gpu_memory") return "have GPUs of " + value;
  if (key == "training.framework") return "move to " + value + ", which splits the model";
  if (key == "training.peft.method") return "train LoRA adapters";
  if (key == "training.quantization") return "quantize the frozen weights to 4 bits";
  if (key == "training.optimizer") return "use an 8-bit optimizer";
  if (key == "training.seq_len") return "cut texts to " + value + " tokens";
  return "use " + value;
}

std::string remedy_text(const Remedy& remedy) {
  std::vector<std::string> steps;
  steps.reserve(remedy.changes.size());
  for (const KeyChange& change : remedy.changes) steps.push_back(change_text(change));
  std::string text = joined(steps, ", ");
  if (steps.size() > 1) text.replace(text.size() - steps.back().size() - 2, 1, " and");
  text.front() = static_cast<char>(text.front() - 'a' + 'A');
  return fmt::format("{}{}: {} on {}, {}.", text,
                     remedy.kind == RemedyKind::learning ? ", which changes what is learned" : "",
                     strategy_text(remedy.plan), hardware_text(remedy.plan),
                     outcome_text(remedy.plan));
}

}  // namespace

std::string shortage_text(const Plan& plan) {
  const MemoryUse& memory = plan.result().memory;
  if (plan.spare() < Bytes{}) {
    return fmt::format("needs {} a GPU, which has {}", text_of(memory.needed),
                       text_of(memory.capacity));
  }
  if (plan.spare() < plan.reserve) {
    return fmt::format("leaves {} a GPU spare, under the safety margin of {}",
                       text_of(plan.spare()), text_of(plan.reserve));
  }
  const Setting<Bytes>& ram = plan.result().scenario.cluster.ram;
  return fmt::format("needs {} of RAM a node and a reserve, {}", text_of(memory.host),
                     ram.has_value() ? "and has " + text_of(*ram)
                                     : "more than such a host usually has (state cluster.ram)");
}

std::string ruled_out_text(const RuledOut& out, const Planning& planning) {
  if (!out.why.empty()) return fmt::format("{} cannot run the job: {}", out.machine, out.why);
  if (!out.closest)
    return fmt::format("{} cannot make a global batch of {}.", out.machine,
                       batch_text(planning.global_batch));
  const Plan& plan = *out.closest;
  if (!plan.has_room)
    return fmt::format("{} has no room: at its leanest the job {}.", out.machine,
                       shortage_text(plan));
  const std::optional<Seconds>& deadline = planning.question.deadline;
  return fmt::format("{} {}: at its fastest, under {} on {}, it takes {}.", out.machine,
                     deadline && plan.time > *deadline
                         ? "misses the deadline of " + text_of(*deadline)
                         : "is over the budget",
                     strategy_text(plan), counted(plan.gpus(), "GPU"), outcome_text(plan));
}

void add_obstacle(Planning& planning) {
  Nearest& nearest = *planning.nearest;
  nearest.why = obstacle_text(planning);
  for (Remedy& remedy : nearest.remedies) remedy.plan.why = remedy.why = remedy_text(remedy);
}

}  // namespace stepsim::report
