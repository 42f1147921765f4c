#include "report/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/degrees.hpp"
#include "core/words.hpp"
#include "report/anchoring.hpp"
#include "report/compare/costs.hpp"
#include "report/compare/curve.hpp"
#include "report/compare/verdict.hpp"
#include "report/compare/words.hpp"
#include "report/phrases.hpp"

namespace stepsim::report {
namespace {

void add_curve_answers(Page& page, const Comparisons& all) {
  for (const Comparison& comparison : all.each) {
    const std::string method =
        all.each.size() > 1 ? fmt::format("{}: ", method_text(*comparison.method)) : "";
    for (const Curve& curve : comparison.curves)
      page.answer(capitalized(method + curve_text(curve, comparison, *all.sweep)));
  }
}

void add_answers_by_method(Page& page, const Comparisons& all) {
  page.answer(methods_verdict_text(all));
  for (const Comparison& comparison : all.each) {
    const Option& best = best_of(comparison);
    std::vector<std::string> sentences = caveats(best, comparison.baseline.result);
    sentences.insert(sentences.begin(), best.reason);
    page.bullets({fmt::format("{}{}: {}", capitalized(method_text(*comparison.method)),
                              best.result.fits() ? "" : ", with the leanest settings",
                              joined(sentences, " "))});
  }
}

void add_answer(Page& page, const Comparisons& all) {
  if (all.sweep) return add_curve_answers(page, all);
  if (all.each.size() > 1) return add_answers_by_method(page, all);
  const Comparison& comparison = all.each.front();
  const Option& best = best_of(comparison);
  const std::size_t count = comparison.options.size();
  const bool all_lose = comparison.baseline.result.fits() && best.speedup < 1 - least_difference;
  const std::string subject = count > 1 && best.result.fits()
                                  ? fmt::format(" with {}, the {} of {} options", best.changes,
                                                all_lose ? "least harmful" : "best", count)
                                  : "";
  page.answer(verdict_text(best, comparison, subject), !best.result.fits());
  page.bullets(caveats(best, comparison.baseline.result));
}

/// How to measure what the verdicts depend on, each input once.
void add_measures(Page& page, const Comparisons& all) {
  std::vector<std::string> sentences;
  for (const Comparison& comparison : all.each) {
    for (const Option& option : comparison.options) {
      if (!option.depends_on || !comparison.baseline.result.fits()) continue;
      std::string sentence =
          fmt::format("To settle {}, {}.", option.depends_on->input, option.depends_on->measure);
      if (std::ranges::count(sentences, sentence) == 0) sentences.push_back(std::move(sentence));
    }
  }
  if (!sentences.empty()) page.gap();
  for (const std::string& sentence : sentences) page.paragraph(sentence);
}

std::string memory_cell(const Result& result) {
  return text_of(result.memory.needed) + (result.memory.borderline() ? "?" : "");
}

void add_table(Page& page, const Comparison& comparison) {
  const Result& baseline = comparison.baseline.result;
  // At a common batch, the settings say more than the step's time.
  const auto row = [&](const std::string& name, const Result& result, std::string speedup,
                       std::string_view verdict, const std::string& changes) {
    return Page::Row{name,
                     comparison.batch ? "" : text_of(result.step_time),
                     number_text(result.samples_per_second),
                     std::move(speedup),
                     memory_cell(result),
                     std::string(verdict),
                     comparison.batch ? tuning_text(result.scenario) : changes};
  };
  std::vector<Page::Row> rows{
      {"", "step", "samples/s", "speed-up (likely)", "GPU needs", "verdict",
       comparison.batch ? "best settings" : "changes"},
      row("", baseline, "baseline", baseline.fits() ? "" : "does-not-fit", "")};
  bool borderline = baseline.memory.borderline();
  for (const Option& option : comparison.options) {
    const bool makes_fit = option.result.fits() && !baseline.fits();
    rows.push_back(row(std::to_string(rows.size() - 1), option.result,
                       makes_fit ? "" : speedup_text(option),
                       makes_fit ? "fits" : name_of(option.verdict), option.changes));
    borderline = borderline || option.result.memory.borderline();
  }
  if (comparison.batch) {
    for (Page::Row& each : rows) each.erase(each.begin() + 1);
  }
  page.table(rows);
  if (borderline)
    page.paragraph("? Borderline: the range of memory crosses the GPU's capacity.", 2);
}

void add_tables(Page& page, const Comparison& comparison, const std::optional<Sweep>& sweep) {
  if (comparison.method) {
    page.heading(capitalized(method_text(*comparison.method)));
  } else {
    page.gap();
  }
  if (!sweep) add_table(page, comparison);
  for (const Curve& curve : comparison.curves) {
    if (comparison.curves.size() > 1) page.paragraph(fmt::format("With {}:", curve.changes));
    add_curve_table(page, curve, comparison, *sweep);
  }
  const Result& baseline = comparison.baseline.result;
  if (comparison.batch && baseline.fits() && !baseline.scenario.cluster.ram.has_value() &&
      baseline.scenario.training.offload.optimizer != OffloadTarget::none) {
    page.paragraph(
        fmt::format("The baseline's offload needs {} of RAM; state yours as cluster.ram.",
                    text_of(baseline.memory.host)),
        2);
  }
}

std::string terms_text(const Comparison& comparison) {
  const Scenario& job = comparison.baseline.result.scenario;
  const Setting<int>& length = job.training.seq_len;
  std::string text = fmt::format(
      "The baseline is {}. Each side has its best settings (micro-batch x accumulation) for a step "
      "of {}{}.",
      cluster_text(job.cluster), counted(comparison.batch->samples, "sample"),
      length.has_value() ? " of " + counted(*length, "token") : "");
  if (comparison.batch->assumed)
    text +=
        " That batch is a usual one, and links matter more at a smaller; give yours with "
        "--global-batch.";
  if (comparison.method && length.assumed()) text += " Give your length with --methods --seq-len.";
  return text;
}

/// What `result` says, and the baseline's does not.
std::vector<std::string> own_notes(const Result& result, const Result& baseline) {
  std::vector<std::string> sentences;
  for (const std::string& note : result.notes) {
    if (std::ranges::count(baseline.notes, note) == 0) sentences.push_back(note);
  }
  Scenario before = baseline.scenario;
  Scenario after = result.scenario;
  const std::vector<Key> old_keys = keys_of(before);
  const std::vector<Key> new_keys = keys_of(after);
  std::vector<std::string> assumed;
  for (std::size_t index = 0; index < new_keys.size(); ++index) {
    const Key& key = new_keys[index];
    if (key.assumed() &&
        !(old_keys[index].assumed() && old_keys[index].value_text() == key.value_text()))
      assumed.push_back(fmt::format("{}={}", key.name, key.value_text()));
  }
  if (!assumed.empty()) sentences.push_back("Assumed: " + joined(assumed, " "));
  return sentences;
}

/// What the answer and the table do not say of an option.
std::vector<std::string> details(const Option& option, const Comparison& comparison) {
  const Result& baseline = comparison.baseline.result;
  std::vector<std::string> sentences;
  if (&option != &best_of(comparison)) sentences = caveats(option, baseline);
  if (option.result.global_batch != baseline.global_batch) {
    sentences.push_back(fmt::format("A step has {}, not {}, so compare samples/s.",
                                    counted(option.result.global_batch, "sample"),
                                    count_text(baseline.global_batch)));
    const Training& training = option.result.scenario.training;
    const double passes = *training.grad_accum * baseline.global_batch / option.result.global_batch;
    if (degrees_of(training) != degrees_of(baseline.scenario.training) &&
        passes == std::floor(passes))
      sentences.push_back(
          fmt::format("To keep the batch, add grad_accum={}, or --replan.", passes));
  }
  if (option.result.epoch_time && baseline.epoch_time && option.result.fits() &&
      option.verdict != Verdict::no_difference) {
    sentences.push_back(fmt::format("An epoch takes {}, against {}.",
                                    text_of(*option.result.epoch_time),
                                    text_of(*baseline.epoch_time)));
  }
  for (std::string& note : own_notes(option.result, baseline)) sentences.push_back(std::move(note));
  return sentences;
}

void add_options(Page& page, const Comparison& comparison) {
  const bool several = comparison.options.size() > 1;
  const std::string method =
      comparison.method ? fmt::format(", for {}", method_text(*comparison.method)) : "";
  for (std::size_t index = 0; index < comparison.options.size(); ++index) {
    const Option& option = comparison.options[index];
    const std::vector<std::string> sentences = details(option, comparison);
    if (sentences.empty() && !several) continue;
    page.heading(fmt::format("Option {}{}: {}", index + 1, method, option.changes));
    if (several) page.paragraph(verdict_text(option, comparison, ""), 2);
    page.bullets(sentences);
  }
}

/// The points of a sweep are too many for a section each.
void add_sweep_details(Page& page, const Comparison& comparison) {
  std::vector<std::string> sentences;
  const auto add = [&](const std::string& sentence) {
    if (std::ranges::count(sentences, sentence) == 0) sentences.push_back(sentence);
  };
  const Result& baseline = comparison.baseline.result;
  for (const Option& option : comparison.options) {
    if (option.result.global_batch != baseline.global_batch)
      add("The global batch differs between the points, so compare samples/s.");
    for (const std::string& note : own_notes(option.result, baseline)) {
      if (!note.starts_with("Assumed")) add(note);
    }
  }
  const Option& best = best_of(comparison);
  if (const auto notes = own_notes(best.result, baseline);
      !notes.empty() && notes.back().starts_with("Assumed"))
    add(fmt::format("{} (with {})", notes.back(), best.changes));
  if (sentences.empty()) return;
  page.heading("Along the sweep");
  page.bullets(sentences);
}

}  // namespace

std::string comparisons_text(const Comparisons& all, Colour colour) {
  const Comparison& main = all.each[all.main];
  const auto& [baseline, anchoring] = main.baseline;
  Page page(colour);
  add_answer(page, all);
  add_unmodelled(page, baseline.unmodelled);
  if (anchoring) add_warning(page, *anchoring);

  for (const Comparison& comparison : all.each) add_tables(page, comparison, all.sweep);
  add_measures(page, all);
  if (main.batch) {
    page.gap();
    page.paragraph(terms_text(main));
  }
  add_costs(page, all);
  if (all.sweep) {
    add_sweep_details(page, main);
  } else {
    add_options(page, main);
  }
  if (anchoring) add_anchoring(page, *anchoring, baseline);
  Scenario scenario = baseline.scenario;
  add_notes_and_assumptions(page, baseline.notes, keys_of(scenario), baseline.model.assumed);
  return page.text();
}

}  // namespace stepsim::report
