#include "report/plan/reasons.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/degrees.hpp"
#include "report/compare/traffic.hpp"
#include "report/layouts/waits.hpp"
#include "report/phrases.hpp"
#include "report/plan/layouts.hpp"
#include "report/plan/obstacles.hpp"

namespace stepsim::report {
namespace {

const Training& training_of(const Plan& plan) { return plan.result().scenario.training; }
bool recomputes(const Plan& plan) { return training_of(plan).checkpointing->share_of_layers > 0; }

bool has_fp32_adapters(const Plan& plan) {
  const Training& training = training_of(plan);
  const bool is_plain =
      *training.strategy <= Strategy::ddp || training.strategy == Strategy::layer_split;
  return is_plain && !offloads_state(training) && training.framework == Framework::hf_trainer &&
         training.peft.method.value_or(PeftMethod::none) != PeftMethod::none;
}

const char* link_name(Cause cause) {
  if (cause == Cause::network) return "the network";
  return cause == Cause::nvlink ? "NVLink" : "PCIe";
}

/// The cause on which `slower` spends the most GPU time a sample beyond `faster`.
Cause added_cause(const Plan& slower, const Plan& faster) {
  const auto spent = [](const Plan& plan, std::size_t cause) {
    return plan.result().breakdown.values[cause] * plan.gpus() / plan.result().global_batch;
  };
  ByCause<Seconds> added;
  for (std::size_t cause = 0; cause < cause_count; ++cause)
    added.values[cause] = spent(slower, cause) - spent(faster, cause);
  return static_cast<Cause>(std::ranges::max_element(added.values) - added.values.begin());
}

/// Why the GPUs of `loser` compute for longer, where its split or its framework is the cause.
std::string split_loss_text(const Plan& loser, const Plan& winner) {
  const Degrees own = degrees_of(training_of(loser));
  const Degrees other = degrees_of(training_of(winner));
  if (*training_of(loser).framework != *training_of(winner).framework)
    return fmt::format("{} runs slower kernels", framework_text(loser));
  if (training_of(loser).checkpointing == Checkpointing{1} &&
      training_of(winner).checkpointing != Checkpointing{1})
    return "it recomputes whole layers to save memory";
  if (own.tensor > other.tensor || own.context > other.context)
    return "its smaller parts of a layer use the GPU less well";
  if (own.stages > 1 && own.stages != other.stages &&
      *training_of(loser).micro_batch >= *training_of(winner).micro_batch)
    return "its busiest stage has more than its share of the work";
  return "";
}

std::string loss_text(const Plan& loser, const Plan& winner) {
  const Result& result = loser.result();
  const Training& training = training_of(loser);
  if (training.strategy == Strategy::layer_split) return "only one GPU works at a time";
  const Cause cause = added_cause(loser, winner);
  const std::string share = percent_text(result.breakdown[cause] / result.step_time);
  const std::vector<WaitShift> shifts = wait_shifts(winner.result(), result);
  const auto grown = std::ranges::find_if(
      shifts, [](const WaitShift& each) { return each.growth > 0 && each.to > each.from; });
  if (grown != shifts.end() && (is_link(cause) || cause == Cause::bubble)) {
    return fmt::format("{} takes {} of a step, not {}", grown->name, percent_text(grown->to),
                       percent_text(grown->from));
  }
  switch (cause) {
    case Cause::nvlink:
    case Cause::pcie:
    case Cause::network:
      if (cause == Cause::pcie && loser.devices.size() > winner.devices.size() &&
          result.traffic[cause] < winner.result().traffic[cause]) {
        return fmt::format(
            "its {} GPUs share the host's PCIe links and memory, which set the pace for {} of a "
            "step",
            loser.devices.size(), share);
      }
      return fmt::format("{} sets the pace for {} of a step, in which each GPU moves {} over it{}",
                         link_name(cause), share, text_of(result.traffic[cause]),
                         result.traffic[cause] > 1.1 * winner.result().traffic[cause] &&
                                 winner.result().traffic[cause] > Bytes{}
                             ? ", not " + text_of(winner.result().traffic[cause])
                             : "");
    case Cause::cpu_optimizer:
      return fmt::format("the CPU runs its optimizer for {} of a step", share);
    case Cause::launch:
      return fmt::format("its GPUs wait for Python for {} of a step", share);
    case Cause::input:
    case Cause::storage:
      return fmt::format("it waits for {} for {} of a step",
                         cause == Cause::input ? "the loader" : "the disks", share);
    case Cause::bubble:
      return fmt::format("its pipeline stands idle for {} of a step", share);
    case Cause::compute:
      break;
  }
  if (loser.result().scenario.cluster.gpu_at(0) != winner.result().scenario.cluster.gpu_at(0))
    return "its GPUs compute more slowly";
  if (std::string text = split_loss_text(loser, winner); !text.empty()) return text;
  if (recomputes(loser) && !recomputes(winner)) return "it recomputes activations to save memory";
  if (*training.micro_batch < *training_of(winner).micro_batch)
    return fmt::format("a micro-batch of {} uses the GPU less well", *training.micro_batch);
  const auto is_plain = [](const Plan& plan) {
    return training_of(plan).strategy == Strategy::ddp ||
           training_of(plan).strategy == Strategy::single;
  };
  if (!is_plain(loser) || is_plain(winner))
    return "its GPUs spend more time copying weights and gradients";
  return has_fp32_adapters(loser)
             ? "the Trainer alone keeps adapters in fp32, and casts around each of them"
             : "each GPU updates all of the weights, and not only its share";
}

std::string why_it_loses(const Plan& loser, const Plan& winner, const PlanQuestion& question) {
  if (!loser.has_room) return "No room: it " + shortage_text(loser) + '.';
  if (loser.ties)
    return fmt::format("Ties, within {}: the plan is the simpler.", percent_text(plan_tie));
  if (loser.time > winner.time * (1 + plan_tie)) {
    const bool fewer = loser.gpus() < winner.gpus() && loser.gpu_hours() < 1.1 * winner.gpu_hours();
    return fmt::format("Takes {} {}: {}.", ratio_text(loser.time / winner.time),
                       loser.time / winner.time < 2 ? "longer" : "as long",
                       fewer ? "it has fewer GPUs" : loss_text(loser, winner));
  }
  if (!loser.within_limits) return "No slower, but over the budget or the deadline.";
  const std::string pace = winner.time > loser.time * (1 + plan_tie)
                               ? ratio_text(winner.time / loser.time) + " faster"
                               : "As fast";
  if (loser.devices == winner.devices && loser.gpus() == winner.gpus() &&
      loser.machine == winner.machine && training_of(loser).offload.pin_memory.has_value()) {
    return pace +
           " on a fast host, but offload is chosen only where it gains clearly on a slow one too.";
  }
  if (loser.gpus() == winner.gpus() && loser.machine == winner.machine &&
      has_fp32_adapters(winner) && training_of(loser).peft.method.has_value() &&
      !has_fp32_adapters(loser)) {
    return pace +
           ", but by running the adapters in 16 bits, where the Trainer alone keeps fp32. "
           "That changes what is learned, and so does not count.";
  }
  if (question.goal == Goal::gpus && loser.gpus() > winner.gpus())
    return pace + ", but the goal is the fewest GPUs.";
  if (question.goal == Goal::gpus || (loser.gpus() == winner.gpus() && !loser.cost))
    return fmt::format("{}, on {}.", pace, counted(loser.gpus(), "GPU"));
  if (loser.cost)
    return fmt::format("{}, but costs {} against {}.", pace, money_text(*loser.cost),
                       money_text(winner.cost.value_or(0)));
  return fmt::format("{}, but takes {} GPU-hours against {}.", pace, number_text(loser.gpu_hours()),
                     number_text(winner.gpu_hours()));
}

/// What a user would try first: every GPU, under DDP.
const Plan* obvious_alternative(const Planning& planning) {
  const auto ddp = std::ranges::find_if(planning.strategies, [](const Plan& plan) {
    return training_of(plan).strategy == Strategy::ddp;
  });
  if (planning.all_gpus) return &*planning.all_gpus;
  if (!planning.layouts.empty() && splits_model(training_of(planning.plans.front())))
    return &planning.layouts.front();
  if (ddp != planning.strategies.end()) return &*ddp;
  if (!planning.strategies.empty()) return &planning.strategies.front();
  return planning.plans.size() > 1 ? &planning.plans[1] : nullptr;
}

std::string why_it_wins(const Planning& planning) {
  const Plan& best = planning.plans.front();
  const Result& result = best.result();
  const PlanQuestion& question = planning.question;
  std::string merit = "It is the fastest";
  if (question.goal == Goal::cost)
    merit = best.cost ? "It is the cheapest" : "It takes the fewest GPU-hours";
  if (question.goal == Goal::gpus) merit = "It has the fewest GPUs";
  std::string why = fmt::format(
      "{} of the plans that leave memory to spare{}{}. Its GPUs compute for {} of a step.", merit,
      question.deadline ? " and meet the deadline" : "",
      question.budget ? " and keep the budget" : "",
      percent_text(std::min(1.0, result.gpu_busy / result.step_time)));
  if (const std::optional<Plan>& wide = planning.in_wide_slots) {
    why += fmt::format(
        " That allows for x4 slots, which a desktop may have. If yours are x16, {} under {} takes "
        "only {} a step: state them with --pcie.",
        hardware_text(*wide), settings_text(*wide), text_of(wide->result().step_time));
  }
  if (const std::string waits = waits_text(result); !waits.empty()) why += ' ' + waits;
  if (const Plan* const other = obvious_alternative(planning)) {
    why += fmt::format(" Why not {} on {}? {}", strategy_text(*other),
                       counted(other->gpus(), "GPU"), other->why);
    if (other->ties) return why;
  }
  const auto ties = [](const Plan& plan) { return plan.ties; };
  if (std::ranges::any_of(planning.strategies, ties) || std::ranges::any_of(planning.plans, ties) ||
      std::ranges::any_of(planning.layouts, ties))
    why += " The plan ties with others that the model cannot tell from it, and is the simplest.";
  return why;
}

void add_plan_notes(Planning& planning) {
  const Plan& best = planning.plans.front();
  const Result& result = best.result();
  const PlanQuestion& question = planning.question;
  std::vector<std::string>& notes = planning.notes;
  if (planning.global_batch.low < planning.global_batch.high) {
    notes.push_back(fmt::format(
        "The global batch of {} was picked from your range for speed. It affects convergence.",
        number_text(result.global_batch)));
  }
  if (planning.narrow_slots) {
    const auto& [time, instead] = *planning.narrow_slots;
    notes.push_back(fmt::format(
        "The slots are taken to be x16. If they are x4, this plan takes {}, and you should use {} "
        "under {}: {}. State yours with --pcie.",
        text_of(time), hardware_text(instead), settings_text(instead), text_of(instead.time)));
  }
  if (planning.untried_framework) {
    notes.push_back(fmt::format(
        "The Trainer does not split a model. To search tensor, pipeline, context and expert "
        "parallelism too, give --framework {}.",
        name_of(*planning.untried_framework)));
  }
  if (planning.batch_for_all_gpus) {
    notes.push_back(
        fmt::format("This global batch does not divide among all of the GPUs. One of {} would.",
                    count_text(*planning.batch_for_all_gpus)));
  }
  if (!result.run_time) {
    notes.emplace_back(
        "The run's length is not stated (--samples), so times and costs are for a million "
        "samples.");
  }
  if (question.goal == Goal::cost && !best.cost)
    notes.emplace_back(
        "No price is stated (--price-per-gpu-hour), so cost is counted in GPU-hours.");
  const Seconds late = best.time * (result.step_time_range.high / result.step_time);
  if (question.deadline && late > *question.deadline) {
    notes.push_back(
        fmt::format("The deadline is not safe: the run may well take {}. Time a few steps, and "
                    "give --observed.",
                    text_of(late)));
  }
  if (!result.scenario.cluster.ram.has_value() &&
      training_of(best).offload.pin_memory.has_value()) {
    notes.push_back(fmt::format(
        "Offload needs {} of RAM on each node. If you have less, state cluster.ram and plan again.",
        text_of(result.memory.host)));
  }
  if (planning.as_trainer_runs) {
    const Result& real = *planning.as_trainer_runs;
    notes.push_back(fmt::format(
        "With the model loaded in fp32, as the Trainer needs for a master copy, this plan takes {} "
        "a "
        "step and {} a GPU, and still has room. To plan for that, state --precision {}.",
        text_of(real.step_time), text_of(real.memory.needed),
        name_of(*real.scenario.training.precision)));
  }
  if (std::ranges::any_of(question.machines, [](const MachineOffer& each) {
        return each.prices.purchase.has_value();
      })) {
    notes.push_back(fmt::format(
        "A bought machine's cost is its electricity{} and the run's share of its price, over {:g} "
        "months (plan.months) of {:g} hours (plan.hours_per_month).",
        std::ranges::any_of(
            question.machines,
            [](const MachineOffer& each) { return each.prices.per_kwh.has_value(); })
            ? ""
            : " (nothing, until you state plan.price_per_kwh)",
        *question.months, *question.hours_per_month));
  }
}

}  // namespace

std::string ratio_text(double ratio) {
  return ratio < 2 ? percent_text(ratio - 1) : fmt::format("{:.1f}x", ratio);
}

std::string strategy_text(const Plan& plan) {
  const Training& training = training_of(plan);
  std::string text(name_of(*training.strategy));
  if (splits_model(training)) text += " with " + layout_text(plan);
  const char* const joint = splits_model(training) ? " and " : " with ";
  if (training.offload.optimizer == OffloadTarget::nvme) return text + joint + "offload to NVMe";
  if (training.offload.params != OffloadTarget::none) return text + joint + "full offload";
  return offloads_state(training) ? text + joint + "optimizer offload" : text;
}

std::string settings_text(const Plan& plan) {
  const Training& training = training_of(plan);
  return fmt::format(
      "{}, micro-batch {}, {}, {}checkpointing", strategy_text(plan), *training.micro_batch,
      counted(*training.grad_accum, "accumulation step"),
      training.checkpointing->selective ? "selective " : (recomputes(plan) ? "" : "no "));
}

std::string hardware_text(const Plan& plan) {
  const std::string gpus = cluster_text(plan.result().scenario.cluster);
  return plan.machine.empty() ? gpus : fmt::format("{} of \"{}\"", gpus, plan.machine);
}

std::string outcome_text(const Plan& plan) {
  if (!plan.result().run_time)
    return number_text(plan.result().samples_per_second) + " samples a second";
  return text_of(plan.time) + (plan.cost ? " at a cost of " + money_text(*plan.cost) : "");
}

void add_reasons(Planning& planning) {
  if (planning.chose_global_batch) {
    planning.notes.push_back(fmt::format(
        "No global batch was given, so {} was chosen. It affects convergence: state yours with "
        "--global-batch.",
        count_text(planning.global_batch.high)));
  }
  if (std::string remark = framework_remark(planning); !remark.empty())
    planning.notes.insert(planning.notes.begin(), std::move(remark));
  for (RuledOut& out : planning.ruled_out) out.why = ruled_out_text(out, planning);
  if (planning.nearest) return add_obstacle(planning);

  const Plan& best = planning.plans.front();
  const auto word = [&](Plan& plan) { plan.why = why_it_loses(plan, best, planning.question); };
  std::ranges::for_each(planning.plans.begin() + 1, planning.plans.end(), word);
  std::ranges::for_each(planning.strategies, word);
  std::ranges::for_each(planning.layouts, word);
  if (planning.other_framework) {
    word(*planning.other_framework);
    if (!planning.chose_framework && planning.other_framework->time < best.time)
      planning.other_framework->why = "Faster, but not by enough for a move to another framework.";
  }
  if (planning.all_gpus) word(*planning.all_gpus);
  if (planning.baseline && !planning.changes.empty()) word(*planning.baseline);
  planning.plans.front().why = why_it_wins(planning);
  for (Plan& plan : planning.frontier) {
    if (plan.machine == best.machine && plan.gpus() == best.gpus()) {
      plan.why = best.why;
    } else {
      word(plan);
    }
  }
  add_plan_notes(planning);
}

}  // namespace stepsim::report
