#include "report/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/words.hpp"
#include "report/anchoring.hpp"
#include "report/compare/costs.hpp"
#include "report/compare/curve.hpp"
#include "report/compare/verdict.hpp"
#include "report/compare/words.hpp"
#include "report/phrases.hpp"

namespace stepsim::report {
namespace {

const Option& best_of(const Comparison& comparison) {
  return *std::ranges::max_element(comparison.options, {}, [](const Option& option) {
    return std::pair(option.result.fits(), option.speedup);
  });
}

void add_answer(Page& page, const Comparison& comparison, const std::optional<Sweep>& sweep) {
  const std::string_view method = comparison.method ? method_text(*comparison.method) : "";
  for (const Curve& curve : comparison.curves) {
    page.answer(capitalized(fmt::format("{}{}{}", method, method.empty() ? "" : ": ",
                                        curve_text(curve, comparison, *sweep))));
  }
  if (sweep) return;

  const Option& best = best_of(comparison);
  const std::size_t count = comparison.options.size();
  std::string subject = method.empty() ? "" : fmt::format(" for {}", method);
  if (count > 1) subject += fmt::format(" with {}, the best of {} options", best.changes, count);
  page.answer(verdict_text(best, comparison, subject), !best.result.fits());
  page.bullets(caveats(best, comparison.baseline.result));
}

std::string memory_cell(const Result& result) {
  return text_of(result.memory.needed) + (result.memory.borderline() ? "?" : "");
}

void add_table(Page& page, const Comparison& comparison) {
  const Result& baseline = comparison.baseline.result;
  const auto row = [&](std::string number, const Result& result, std::string speedup,
                       std::string_view verdict, std::string changes) {
    if (comparison.batch) changes += ": " + tuning_text(result.scenario.training);
    return Page::Row{
        std::move(number),  text_of(result.step_time), number_text(result.samples_per_second),
        std::move(speedup), memory_cell(result),       std::string(verdict),
        std::move(changes)};
  };
  std::vector<Page::Row> rows{
      {"", "step", "samples/s", "speed-up (likely)", "GPU needs", "verdict", "changes"},
      row("", baseline, "1", baseline.fits() ? "" : "does-not-fit", "baseline")};
  bool borderline = baseline.memory.borderline();
  for (const Option& option : comparison.options) {
    rows.push_back(row(std::to_string(rows.size() - 1), option.result, speedup_text(option),
                       name_of(option.verdict), option.changes));
    borderline = borderline || option.result.memory.borderline();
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
  std::string text = fmt::format(
      "Each side has its best settings for a global batch of {}{}. Micro-batch 2 x 16 is 2 samples "
      "a pass and 16 passes a step.",
      number_text(comparison.batch->samples),
      comparison.batch->assumed ? ", a usual one; --global-batch gives yours, and links matter "
                                  "more at a smaller one"
                                : "");
  if (!comparison.method) return text;
  return text + " With --as-stated, or any training setting, the job is compared as it is given.";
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
  }
  if (option.result.epoch_time && baseline.epoch_time) {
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
    if (option.depends_on) {
      add(fmt::format("Where it depends on {}, {}.", option.depends_on->input,
                      option.depends_on->measure));
    }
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
  add_answer(page, main, all.sweep);
  for (const Comparison& other : all.each) {
    if (&other != &main) add_answer(page, other, all.sweep);
  }
  add_unmodelled(page, baseline.unmodelled);
  if (anchoring) add_warning(page, *anchoring);

  for (const Comparison& comparison : all.each) add_tables(page, comparison, all.sweep);
  if (main.batch) {
    page.gap();
    page.paragraph(terms_text(main));
  }
  for (const Comparison& comparison : all.each) add_costs(page, comparison);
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
