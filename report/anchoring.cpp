#include "report/anchoring.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/phrases.hpp"

namespace stepsim::report {
namespace {

constexpr auto figure_words =
    spell("a step", "an epoch", "the run", "memory", "reserved memory", "allocated memory");
static_assert(figure_words.size() == names<Figure>.size());

std::string figure_text(Figure figure, double value) {
  return is_memory(figure) ? text_of(Bytes{value}) : text_of(Seconds{value});
}

std::string subject(const Observation& observation) {
  return fmt::format("{}{}{}", figure_words[static_cast<std::size_t>(observation.figure)],
                     observation.changes.empty() ? "" : " with ", observation.changes);
}

void add_runs(Page& page, const Anchoring& anchoring) {
  std::vector<Page::Row> rows{{"observed", "predicted before", "and after", "for"}};
  for (const CheckedRun& run : anchoring.runs) {
    const Figure figure = run.observation.figure;
    rows.push_back({figure_text(figure, run.observation.value), figure_text(figure, run.before),
                    figure_text(figure, run.after),
                    subject(run.observation) + (run.accounted_for ? "" : " (not accounted for)")});
  }
  page.table(rows);
}

void add_moved(Page& page, const Anchoring& anchoring, const Result& after) {
  const Result& before = anchoring.before;
  page.gap();
  page.paragraph(fmt::format("Before, this job's step was {}{}; now it is {}{}.",
                             text_of(before.step_time), range_text(before.step_time_range),
                             text_of(after.step_time), range_text(after.step_time_range)),
                 2);
  if (anchoring.moved.empty()) return;
  page.paragraph("The likeliest changes to the inputs, with their size in standard deviations:", 2);
  std::vector<Page::Row> rows;
  for (const MovedInput& input : anchoring.moved) {
    if (!rows.empty() && std::abs(input.deviation) < 0.1) break;
    rows.push_back(
        {fmt::format("{:+6.0f}% {}", 100 * (input.cost - 1), input.of_memory ? "memory" : "time"),
         fmt::format("{:.1f}", std::abs(input.deviation)), input.input});
  }
  page.table(rows);
}

void add_gap(Page& page, const CheckedRun& run) {
  const Observation& observation = run.observation;
  const auto text = [&](double value) { return figure_text(observation.figure, value); };
  page.heading("Not accounted for: " + subject(observation));
  page.paragraph(
      fmt::format("The observed {} is {} times the predicted {}, a gap of {}. No plausible input "
                  "explains that, so it was not used: the job or the machine is not as described, "
                  "or stepsim misses something. To check:",
                  text(observation.value), number_text(observation.value / run.after),
                  text(run.after), text(std::abs(observation.value - run.after))),
      2);
  page.bullets(run.checks);
  if (!is_memory(observation.figure))
    page.paragraph("`stepsim explain` with the same arguments simulates each suspect.", 2);
}

}  // namespace

void add_warning(Page& page, const Anchoring& anchoring) {
  if (std::ranges::all_of(anchoring.runs, &CheckedRun::accounted_for)) return;
  page.answer("But no plausible input accounts for what was observed: see below.", true);
}

void add_anchoring(Page& page, const Anchoring& anchoring, const Result& after) {
  page.heading("Real runs");
  add_runs(page, anchoring);
  if (std::ranges::any_of(anchoring.runs, &CheckedRun::accounted_for))
    add_moved(page, anchoring, after);
  for (const CheckedRun& run : anchoring.runs) {
    if (!run.accounted_for) add_gap(page, run);
  }
}

}  // namespace stepsim::report
