#include "report/compare/costs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/words.hpp"
#include "report/compare/words.hpp"
#include "report/phrases.hpp"

namespace stepsim::report {
namespace {

constexpr double some_samples = 100'000;  ///< What stands for a run of unknown length.
constexpr double life_hours = 87'660;     ///< Ten years.

bool has_any(const Prices& prices) {
  return prices.purchase || prices.hourly || prices.per_gpu_hour || prices.per_kwh ||
         prices.per_hour_saved;
}

Page::Row cost_row(const Result& result, const RunningCost& cost, bool whole_run,
                   const std::string& name) {
  if (!result.fits()) return {"-", "-", "-", "-", "-", name + " (does not fit)"};
  const Expense& expense = whole_run ? *cost.run : cost.sample;
  const double times = whole_run ? 1 : some_samples;
  return {text_of(times * expense.time),
          text_of(cost.power),
          number_text(times * expense.kilowatt_hours) + " kWh",
          cost.hour.money ? money_text(*cost.hour.money) : "-",
          expense.money ? money_text(times * *expense.money) : "-",
          name};
}

std::string payback_text(const Payback& payback, const RunningCost& cost) {
  const std::string purchase = "its price of " + money_text(payback.purchase);
  const auto& [soonest, latest] = payback.hours_range;
  const auto hours = [](double count) {
    return number_text(count < 10 ? count : std::round(count));
  };
  const auto in_its_life = [](const std::optional<double>& count) {
    return count && *count < life_hours;
  };
  if (!in_its_life(payback.hours)) {
    return fmt::format(
        "It saves {}, so {} {}{}.", payback.hours ? "next to nothing" : "nothing", purchase,
        payback.hours ? "is not paid back in ten years" : "never pays back",
        in_its_life(soonest) ? fmt::format(" (at best after {} hours)", hours(*soonest)) : "");
  }
  const std::string span =
      cost.run ? fmt::format(", or {} runs", hours(*payback.hours * 3600 / cost.run->time.value()))
               : "";
  return fmt::format(
      "It saves {} an hour, and pays back {} after {} hours of training (likely {} "
      "to {}){}.",
      money_text(*payback.saving_per_hour), purchase, hours(*payback.hours),
      hours(soonest.value_or(*payback.hours)), in_its_life(latest) ? hours(*latest) : "never",
      span);
}

/// A rent that is the same for other hardware was most likely not meant for it.
bool inherits_rent(const Option& option, const Comparison& comparison) {
  const Cluster& before = comparison.baseline.result.scenario.cluster;
  const Cluster& after = option.result.scenario.cluster;
  const Prices& prices = option.prices;
  const bool other_gpu = *before.gpu != *after.gpu;
  const bool other_node = other_gpu || *before.gpus_per_node != *after.gpus_per_node;
  return (other_gpu && prices.per_gpu_hour > 0 &&
          prices.per_gpu_hour == comparison.prices.per_gpu_hour) ||
         (other_node && prices.hourly > 0 && prices.hourly == comparison.prices.hourly);
}

bool has_whole_runs(const Comparison& comparison) {
  return comparison.cost.run && std::ranges::all_of(comparison.options, [](const Option& option) {
           return option.cost.run.has_value();
         });
}

void add_table(Page& page, const Comparison& comparison) {
  const bool whole_run = has_whole_runs(comparison);
  page.heading(fmt::format(
      "Cost of {}{}, at your prices (power is an estimate)",
      whole_run ? "a run" : counted(some_samples, "sample"),
      comparison.method ? fmt::format(" with {}", method_text(*comparison.method)) : ""));
  std::vector<Page::Row> rows{
      {"time", "power", "energy", "an hour", "in all", ""},
      cost_row(comparison.baseline.result, comparison.cost, whole_run, "baseline")};
  std::vector<std::string> sentences;
  for (const Option& option : comparison.options) {
    rows.push_back(cost_row(option.result, option.cost, whole_run, option.changes));
    if (!option.payback || !option.payback->saving_per_hour) continue;
    sentences.push_back(fmt::format("{}{}",
                                    comparison.options.size() > 1 ? option.changes + ": " : "",
                                    payback_text(*option.payback, option.cost)));
  }
  page.table(rows);
  page.bullets(sentences);
}

/// What the user could add to learn more.
std::vector<std::string> hints(const Comparison& comparison) {
  const auto any = [&](const auto& holds) {
    return std::ranges::any_of(comparison.options, holds);
  };
  std::vector<std::string> sentences;
  if (any([&](const Option& option) { return inherits_rent(option, comparison); })) {
    sentences.emplace_back(
        "Other hardware is priced at the baseline's rent. Give its own, as in --with 'gpu=h100-sxm "
        "prices.per_gpu_hour=2.5'.");
  }
  if (!any([](const Option& option) { return option.prices.purchase.has_value(); }))
    sentences.emplace_back("For the hours until a purchase pays back, give its --price.");
  if (any([](const Option& option) {
        return option.payback && !option.payback->saving_per_hour;
      })) {
    sentences.emplace_back(
        "To say when the purchase pays back, stepsim needs to know what time costs you: give "
        "--hour-worth, the rent in --price-per-gpu-hour, or --price-per-kwh.");
  }
  if (any([](const Option& option) { return option.payback && option.payback->only_electricity; }))
    sentences.emplace_back("Only electricity is counted as saved; --hour-worth adds your time.");
  if (!has_whole_runs(comparison))
    sentences.emplace_back("For the cost of a whole run, give --samples.");
  return sentences;
}

}  // namespace

void add_costs(Page& page, const Comparisons& all) {
  const Comparison& main = all.each[all.main];
  if (!has_any(main.prices) && std::ranges::none_of(main.options, has_any, &Option::prices)) return;
  for (const Comparison& comparison : all.each) add_table(page, comparison);
  if (const std::vector<std::string> sentences = hints(main); !sentences.empty()) {
    page.gap();
    page.paragraph(joined(sentences, " "));
  }
}

}  // namespace stepsim::report
