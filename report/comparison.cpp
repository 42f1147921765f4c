#include "report/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/words.hpp"
#include "report/anchoring.hpp"
#include "report/answers.hpp"
#include "report/phrases.hpp"

namespace stepsim::report {
namespace {

constexpr auto awaited =
    spell("the GPU's own work", "Python", "NVLink", "PCIe", "the network",
          "the optimizer on the CPU", "input", "NVMe", "GPUs that hold other layers");
static_assert(awaited.size() == cause_count);

std::string factor_text(double factor) {
  return factor >= 0.1 && factor < 10 ? fmt::format("{:.2f}", factor) : number_text(factor);
}

std::string likely(const Option& option) {
  return factor_text(option.speedup_range.low) + " to " + factor_text(option.speedup_range.high);
}

/// The GPU time that one sample costs, by cause.
double cost_of(const Result& result, std::size_t cause) {
  return result.breakdown.values[cause].value() * result.scenario.cluster.gpus() /
         result.global_batch;
}

/// The cause whose cost moves furthest the way that the whole does.
std::string what_changed(const Result& baseline, const Result& option, bool gains) {
  std::array<double, cause_count> changes{};
  for (std::size_t cause = 0; cause < cause_count; ++cause)
    changes[cause] = (gains ? -1 : 1) * (cost_of(option, cause) - cost_of(baseline, cause));
  const auto index = std::ranges::max_element(changes) - changes.begin();
  const auto cause = static_cast<Cause>(index);
  if (cause == Cause::compute)
    return fmt::format("a sample takes {} of the GPU's time", gains ? "less" : "more");
  const std::string now = percent_text(option.breakdown[cause] / option.step_time);
  const std::string before = percent_text(baseline.breakdown[cause] / baseline.step_time);
  return fmt::format("it waits {} for {} ({} of the step{})", gains ? "less" : "more",
                     awaited[index], now, now == before ? " either way" : ", against " + before);
}

std::string reason(const Result& baseline, const Option& option) {
  const int before = baseline.scenario.cluster.gpus();
  const int after = option.result.scenario.cluster.gpus();
  const double scaling = static_cast<double>(after) / before;
  if (std::log(scaling) / std::log(option.speedup) < 0.5)
    return what_changed(baseline, option.result, option.speedup > 1);
  std::string count = fmt::format("it has {}, not {}", counted(after, "GPU"), before);
  const double efficiency = option.speedup / scaling;
  if (std::abs(efficiency - 1) < 0.1) return count;
  return fmt::format("{}, {} {}", count, (efficiency > 1) == (scaling > 1) ? "and" : "though",
                     what_changed(baseline, option.result, efficiency > 1));
}

std::string what_is_short(const Result& result) {
  const MemoryUse& memory = result.memory;
  if (result.fits_gpu) {
    return fmt::format("it needs {} of host RAM on a node that has {}", text_of(memory.host),
                       text_of(*result.scenario.cluster.ram));
  }
  return fmt::format("it needs {}{} on a GPU that has {}", text_of(memory.needed),
                     range_text(memory.range), text_of(memory.capacity));
}

std::string verdict_text(const Result& baseline, const Option& option) {
  const Result& result = option.result;
  const std::string speed =
      fmt::format("{} times as fast, likely {}", factor_text(option.speedup), likely(option));
  switch (option.verdict) {
    case Verdict::faster:
    case Verdict::slower:
      return fmt::format("the job is {} ({}), because {}", name_of(option.verdict), speed,
                         reason(baseline, option));
    case Verdict::no_difference:
      return fmt::format("there is no real difference ({}), because {} sets the pace", speed,
                         awaited[static_cast<std::size_t>(result.bottleneck)]);
    case Verdict::depends:
      return fmt::format(
          "the job is {} times as fast (likely {}): whether that is a real {} depends on {}",
          factor_text(option.speedup), likely(option), option.speedup < 1 ? "loss" : "gain",
          option.depends_on.value_or(Doubt{}).input);
    case Verdict::does_not_fit:
      return fmt::format(
          "the job {} fit: {}",
          result.fits_host && result.memory.borderline() ? "probably does not" : "does not",
          what_is_short(result));
  }
  return "";
}

void add_answer(Page& page, const Comparison& comparison) {
  const Result& baseline = comparison.baseline.result;
  const Option& best = *std::ranges::max_element(comparison.options, {}, [](const Option& option) {
    return std::pair(option.result.fits(), option.speedup);
  });
  const std::size_t count = comparison.options.size();
  const std::string rank = count == 1 ? "" : fmt::format(", the best of {} options,", count);
  page.answer(fmt::format("With {}{} {}.", best.changes, rank, verdict_text(baseline, best)),
              !best.result.fits());
  if (!baseline.fits())
    page.answer(fmt::format("The baseline itself does not fit: {}.", what_is_short(baseline)),
                true);
  if (best.result.fits() && best.result.memory.borderline())
    page.paragraph("Its memory is borderline.");
}

std::string memory_cell(const Result& result) {
  return text_of(result.memory.needed) + (result.memory.borderline() ? "?" : "");
}

void add_table(Page& page, const Comparison& comparison) {
  const Result& baseline = comparison.baseline.result;
  const auto row = [](std::string number, const Result& result, std::string speedup,
                      std::string_view verdict, std::string changes) {
    return Page::Row{
        std::move(number),  text_of(result.step_time), number_text(result.samples_per_second),
        std::move(speedup), memory_cell(result),       std::string(verdict),
        std::move(changes)};
  };
  std::vector<Page::Row> rows{
      {"", "step", "samples/s", "speed-up (likely)", "GPU needs", "verdict", "changes"},
      row("", baseline, "1", "", "baseline")};
  bool borderline = baseline.memory.borderline();
  for (const Option& option : comparison.options) {
    rows.push_back(row(std::to_string(rows.size() - 1), option.result,
                       fmt::format("{} ({})", factor_text(option.speedup), likely(option)),
                       name_of(option.verdict), option.changes));
    borderline = borderline || option.result.memory.borderline();
  }
  page.table(rows);
  if (borderline)
    page.paragraph("? Borderline: the range of memory crosses the GPU's capacity.", 2);
}

/// What the table and the baseline's notes and assumptions do not say of an option.
std::vector<std::string> details(const Result& baseline, const Option& option) {
  std::vector<std::string> sentences;
  if (option.depends_on) {
    sentences.push_back(fmt::format("It depends on {}. To measure that, {}.",
                                    option.depends_on->input, option.depends_on->measure));
  }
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
  for (const std::string& note : option.result.notes) {
    if (std::ranges::count(baseline.notes, note) == 0) sentences.push_back(note);
  }

  Scenario before = baseline.scenario;
  Scenario after = option.result.scenario;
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

}  // namespace

std::string comparison_text(const Comparison& comparison, Colour colour) {
  const auto& [baseline, anchoring] = comparison.baseline;
  Page page(colour);
  add_answer(page, comparison);
  if (anchoring) add_warning(page, *anchoring);
  page.gap();
  add_table(page, comparison);

  for (std::size_t index = 0; index < comparison.options.size(); ++index) {
    const Option& option = comparison.options[index];
    const std::vector<std::string> sentences = details(baseline, option);
    const bool several = comparison.options.size() > 1;
    if (sentences.empty() && !several) continue;
    page.heading(fmt::format("Option {}: {}", index + 1, option.changes));
    if (several) page.paragraph(fmt::format("Here {}.", verdict_text(baseline, option)), 2);
    page.bullets(sentences);
  }
  if (anchoring) add_anchoring(page, *anchoring, baseline);
  Scenario scenario = baseline.scenario;
  add_notes_and_assumptions(page, baseline.notes, keys_of(scenario), baseline.model.assumed);
  return page.text();
}

}  // namespace stepsim::report
