#include "report/plan/planning.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/degrees.hpp"
#include "core/words.hpp"
#include "report/anchoring.hpp"
#include "report/phrases.hpp"
#include "report/plan/layouts.hpp"
#include "report/plan/obstacles.hpp"
#include "report/plan/reasons.hpp"

namespace stepsim::report {
namespace {

constexpr std::size_t most_frontier_rows = 8;

std::string time_text(const Plan& plan) {
  const Result& result = plan.result();
  const Range<Seconds> step = result.step_time_range;
  if (!result.run_time)
    return fmt::format("{} a step{}", text_of(result.step_time), range_text(step));
  const auto with = [&](Seconds step_time) {
    return plan.time + *result.run_time * (step_time / result.step_time - 1);
  };
  return fmt::format("{}{}{}", text_of(plan.time),
                     range_text(Range<Seconds>{with(step.low), with(step.high)}),
                     plan.cost ? " at a cost of " + money_text(*plan.cost) : "");
}

std::string gain_text(const Planning& planning) {
  const Plan& baseline = *planning.baseline;
  const double gain = baseline.time / planning.plans.front().time;
  if (!baseline.result().fits()) return "Your settings do not fit. ";
  if (gain > 1 + plan_tie) return fmt::format("It can run {} faster than now. ", ratio_text(gain));
  return baseline.has_room ? "" : "Your settings may fit, but leave too little memory spare. ";
}

std::string verdict_text(const Planning& planning) {
  const Plan& best = planning.plans.front();
  if (planning.baseline && planning.changes.empty())
    return fmt::format("Keep your settings: none that were tried do better than {}.",
                       time_text(best));
  return fmt::format("{}Use {}{} under {}: {}.", planning.baseline ? gain_text(planning) : "",
                     planning.chose_framework ? fmt::format("{} on ", framework_text(best)) : "",
                     hardware_text(best), settings_text(best), time_text(best));
}

std::string devices_text(const Plan& plan, const PlanQuestion& question) {
  const Cluster& cluster = plan.result().scenario.cluster;
  const Cluster& whole =
      std::ranges::find(question.machines, plan.machine, &MachineOffer::name)->cluster;
  std::string text = fmt::format("CUDA_VISIBLE_DEVICES={}", fmt::join(plan.devices, ","));
  if (*cluster.nodes > 1) text += fmt::format(" on each of {} nodes", *cluster.nodes);
  if (std::ssize(plan.devices) == whole.gpus_per_node.value_or(0) || plan.devices.size() == 1)
    return text;
  if (cluster.nvlink->kind == NvlinkKind::pairs) text += ", bridged in pairs";
  return *cluster.sockets == 1 ? text + ", on one socket" : text;
}

std::string communication_text(const Training& training) {
  std::vector<std::string> parts;
  const bool fsdp = training.fsdp_version.has_value() &&
                    (training.strategy == Strategy::fsdp || training.strategy == Strategy::hsdp ||
                     training.strategy == Strategy::fsdp_grad_op);
  if (fsdp) parts.push_back(fmt::format("FSDP {}", *training.fsdp_version));
  if (training.bucket_size.has_value() && !fsdp) {
    parts.push_back("buckets of " + text_of(*training.bucket_size));
    parts.emplace_back(*training.overlap_comm ? "overlapped with backward" : "not overlapped");
  }
  if (training.shard_group.has_value())
    parts.push_back(fmt::format("weights shared by groups of {}", *training.shard_group));
  if (training.sync_every_pass.has_value())
    parts.emplace_back(*training.sync_every_pass ? "reduced in every pass" : "reduced once a step");
  return joined(parts, ", ");
}

void add_best(Page& page, const Planning& planning) {
  const Plan& best = planning.plans.front();
  const Result& result = best.result();
  const Training& training = result.scenario.training;
  const MemoryUse& memory = result.memory;
  std::vector<Page::Row> rows{
      {"GPUs", devices_text(best, planning.question)},
      {"global batch",
       fmt::format("{} in {}{}", counted(result.global_batch, "sample"),
                   name_of(*training.precision),
                   planning.chose_global_batch ? " (chosen here: see the notes)" : "")},
      {"step",
       fmt::format("{}{}, {} samples a second", text_of(result.step_time),
                   range_text(result.step_time_range), number_text(result.samples_per_second))},
      {"GPU memory", fmt::format("needs {} of {}: {} spare, of which {} is a safety margin",
                                 text_of(memory.needed), text_of(memory.capacity),
                                 text_of(best.spare()), text_of(best.reserve))},
      {"host memory", text_of(memory.host) + " a node"}};
  if (std::string text = layers_text(training); !text.empty())
    rows.push_back({"layers", std::move(text)});
  if (std::string text = stages_text(training); !text.empty())
    rows.push_back({"pipeline", std::move(text)});
  if (std::string text = communication_text(training); !text.empty())
    rows.push_back({"gradients", std::move(text)});
  if (result.doubt)
    rows.push_back(
        {"least sure", fmt::format("{}: {}", result.doubt->input, result.doubt->measure)});
  page.gap();
  page.table(rows);
  page.heading("Why");
  page.paragraph(best.why, 2);
}

void add_edits(Page& page, const Planning& planning) {
  const Plan& baseline = *planning.baseline;
  page.heading("Against your settings");
  page.paragraph(fmt::format("{} under {}: {}. {}", hardware_text(baseline),
                             settings_text(baseline), outcome_text(baseline), baseline.why),
                 2);
  std::vector<Page::Row> rows;
  for (const LineEdit& edit : planning.edits.lines) {
    std::string place = fmt::format("{}:{}", edit.file, edit.line);
    if (!edit.before.empty()) rows.push_back({std::exchange(place, ""), "- " + edit.before});
    if (!edit.after.empty()) rows.push_back({place, "+ " + edit.after});
  }
  for (const EditedFile& file : planning.edits.files) {
    if (file.is_new) rows.push_back({file.path, "a new file, which --emit writes"});
  }
  if (!planning.edits.command.empty()) rows.push_back({"start it with", planning.edits.command});
  for (const auto& [key, value] : planning.edits.unwritten)
    rows.push_back({"not written", fmt::format("{}={}", key, value)});
  page.heading("What to change");
  page.table(rows);
}

void add_others(Page& page, std::string_view title, const std::vector<Plan>& plans,
                std::string (&name_of_plan)(const Plan&)) {
  if (plans.empty()) return;
  std::vector<Page::Row> rows;
  rows.reserve(plans.size());
  for (const Plan& plan : plans) {
    rows.push_back(
        {name_of_plan(plan), plan.has_room ? text_of(plan.result().step_time) : "", plan.why});
  }
  page.heading(title);
  page.table(rows);
}

std::string split_text(const Plan& plan) {
  return splits_model(plan.scenario.training) ? layout_text(plan)
                                              : "no split, " + strategy_text(plan);
}

Page::Row row_of(const Plan& plan, const Plan& best) {
  const Training& training = plan.result().scenario.training;
  const bool is_best = plan.machine == best.machine && plan.gpus() == best.gpus();
  return {plan.machine.empty() ? count_text(plan.gpus())
                               : fmt::format("{} of {}", count_text(plan.gpus()), plan.machine),
          text_of(plan.time), plan.cost ? money_text(*plan.cost) : number_text(plan.gpu_hours()),
          text_of(plan.spare()),
          fmt::format("{}, {} x {}{}{}{}",
                      splits_model(training) ? layout_text(plan) : strategy_text(plan),
                      *training.micro_batch, *training.grad_accum,
                      training.checkpointing->selective
                          ? ", selective"
                          : (training.checkpointing->share_of_layers > 0 ? ", checkpointing" : ""),
                      is_best ? " (the plan)" : (plan.ties ? " (ties)" : ""),
                      plan.within_limits ? "" : " (past a limit)")};
}

void add_plans(Page& page, std::string_view title, const std::vector<const Plan*>& plans,
               const Plan& best) {
  if (plans.empty()) return;
  std::vector<Page::Row> rows{{"GPUs", "time", best.cost ? "cost" : "GPU-hours", "spare",
                               splits_model(best.scenario.training)
                                   ? "layout, micro-batch x steps"
                                   : "strategy, micro-batch x steps"}};
  for (const Plan* plan : plans) rows.push_back(row_of(*plan, best));
  page.heading(title);
  page.table(rows);
}

void add_frontier(Page& page, const Planning& planning) {
  const Plan& best = planning.plans.front();
  const std::vector<Plan>& frontier = planning.frontier;
  const auto is_like = [](const Plan& a) {
    return [&a](const Plan& b) { return a.machine == b.machine && a.gpus() == b.gpus(); };
  };
  const std::size_t stride = (frontier.size() + most_frontier_rows - 1) / most_frontier_rows;
  std::vector<const Plan*> shown;
  for (std::size_t index = 0; index < frontier.size(); ++index) {
    if (index % stride == 0 || index + 1 == frontier.size() || is_like(best)(frontier[index]))
      shown.push_back(&frontier[index]);
  }
  add_plans(page, "Time against cost: nothing is both faster and cheaper than these", shown, best);

  std::vector<const Plan*> others;
  for (const Plan& plan : planning.plans) {
    if (std::ranges::none_of(frontier, is_like(plan))) others.push_back(&plan);
  }
  add_plans(page, "Other plans", others, best);
}

void add_ruled_out(Page& page, const Planning& planning) {
  if (!planning.ruled_out.empty()) page.heading("Machines without a plan");
  for (const RuledOut& out : planning.ruled_out) page.bullets({out.why});
}

void add_break_evens(Page& page, const Planning& planning) {
  std::vector<std::string> sentences;
  for (const auto& [bought, rented, month] : planning.break_evens) {
    sentences.push_back(
        month
            ? fmt::format("Buying {} beats renting {} from month {:.0f} on.", bought, rented,
                          std::max(1.0, std::ceil(*month)))
            : fmt::format("Buying {} never beats renting {}: running it costs more than the rent.",
                          bought, rented));
  }
  if (sentences.empty()) return;
  page.heading(
      fmt::format("Buy or rent, for the work that the bought one does in {:g} hours a month",
                  *planning.question.hours_per_month));
  page.bullets(sentences);
}

/// The runs as the user wrote them, and not by their differences from the plan.
void add_real_runs(Page& page, const Planning& planning) {
  const Plan& best = planning.plans.front();
  Anchoring anchoring = *best.estimate.anchoring;
  for (std::size_t index = 0; index < anchoring.runs.size(); ++index) {
    const std::string& written = planning.question.observations[index].changes;
    anchoring.runs[index].observation.changes = written.empty() ? "your own settings" : written;
  }
  add_anchoring(page, anchoring, best.result());
}

void add_remedies(Page& page, const Nearest& nearest) {
  if (nearest.remedies.empty()) {
    page.paragraph(
        "No one change of the hardware or the settings that stepsim tried gives a plan.");
    return;
  }
  page.heading("Any one of these gives a plan");
  for (const Remedy& remedy : nearest.remedies) {
    std::string flags;
    for (const auto& [key, value] : remedy.changes)
      flags += fmt::format(" --set {}={}", key, value);
    page.bullets({remedy.why});
    page.paragraph(trimmed(flags), 6);
  }
}

}  // namespace

std::string planning_text(const Planning& planning, Colour colour) {
  Page page(colour);
  page.answer(planning.nearest ? planning.nearest->why : verdict_text(planning),
              planning.nearest.has_value());
  add_unmodelled(page, planning.unmodelled);
  std::vector<std::string> notes = planning.notes;
  if (planning.chose_framework) {  // Too much hangs on it to be left among the notes.
    const std::string remark = framework_remark(planning);
    page.paragraph(remark);
    std::erase(notes, remark);
  }
  if (planning.nearest) {
    add_remedies(page, *planning.nearest);
    add_ruled_out(page, planning);
    add_notes_and_assumptions(page, notes, {});
    return page.text();
  }

  const Plan& best = planning.plans.front();
  if (best.estimate.anchoring) add_warning(page, *best.estimate.anchoring);
  add_best(page, planning);
  if (planning.baseline && !planning.changes.empty()) add_edits(page, planning);
  add_ruled_out(page, planning);
  add_break_evens(page, planning);
  add_others(page, "Other layouts on these GPUs, each at its best", planning.layouts, split_text);
  add_others(page, "Other strategies on these GPUs, each at its best", planning.strategies,
             strategy_text);
  add_frontier(page, planning);
  if (best.estimate.anchoring) add_real_runs(page, planning);
  if (!planning.written.empty()) {
    page.heading("Written");
    page.paragraph(joined(planning.written, ", "), 2);
  }
  notes.insert(notes.end(), best.result().notes.begin(), best.result().notes.end());
  notes.push_back(fmt::format("Of {}, {} were simulated.", counted(planning.searched, "candidate"),
                              count_text(planning.simulated)));
  Scenario scenario = best.result().scenario;
  add_notes_and_assumptions(page, notes, keys_of(scenario), best.result().model.assumed);
  return page.text();
}

}  // namespace stepsim::report
