#include "report/compare/costs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/compare/words.hpp"
#include "report/phrases.hpp"

namespace stepsim::report {
namespace {

constexpr double some_samples = 100'000;  ///< What stands for a run of unknown length.
constexpr double hours_a_year = 8766;

std::string money_text(double amount) {
  return amount >= 0.1 && amount < 100 ? fmt::format("{:.2f}", amount) : number_text(amount);
}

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
  if (!payback.saving_per_hour) {
    return fmt::format(
        "To say when {} pays back, stepsim needs to know what time costs you: give --hour-worth, "
        "the rent in --price-per-gpu-hour, or --price-per-kwh.",
        purchase);
  }
  const char* const basis = payback.only_electricity
                                ? " That counts electricity alone; --hour-worth adds your time."
                                : "";
  const auto& [soonest, latest] = payback.hours_range;
  const auto hours = [](double count) {
    return number_text(count < 10 ? count : std::round(count));
  };
  if (!payback.hours) {
    return fmt::format("It saves nothing, so {} never pays back{}.{}", purchase,
                       soonest ? fmt::format(" (at best after {} hours)", hours(*soonest)) : "",
                       basis);
  }
  std::string span;
  if (*payback.hours > hours_a_year) {
    span = fmt::format(", which is {} years without a pause",
                       number_text(*payback.hours / hours_a_year));
  } else if (cost.run) {
    span = fmt::format(", or {} runs", hours(*payback.hours * 3600 / cost.run->time.value()));
  }
  return fmt::format(
      "It saves {} an hour, and pays back {} after {} hours of training (likely {} "
      "to {}){}.{}",
      money_text(*payback.saving_per_hour), purchase, hours(*payback.hours),
      hours(soonest.value_or(*payback.hours)), latest ? hours(*latest) : "never", span, basis);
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

}  // namespace

void add_costs(Page& page, const Comparison& comparison) {
  const std::vector<Option>& options = comparison.options;
  if (!has_any(comparison.prices) && std::ranges::none_of(options, has_any, &Option::prices))
    return;
  const bool whole_run =
      comparison.cost.run && std::ranges::all_of(options, [](const Option& option) {
        return option.cost.run.has_value();
      });
  page.heading(fmt::format(
      "Cost of {}{}, at your prices (power is an estimate)",
      whole_run ? "a run" : counted(some_samples, "sample"),
      comparison.method ? fmt::format(" with {}", method_text(*comparison.method)) : ""));

  std::vector<Page::Row> rows{
      {"time", "power", "energy", "an hour", "in all", ""},
      cost_row(comparison.baseline.result, comparison.cost, whole_run, "baseline")};
  std::vector<std::string> sentences;
  for (const Option& option : options) {
    rows.push_back(cost_row(option.result, option.cost, whole_run, option.changes));
    if (!option.payback) continue;
    sentences.push_back(fmt::format("{}{}", options.size() > 1 ? option.changes + ": " : "",
                                    payback_text(*option.payback, option.cost)));
  }
  if (std::ranges::any_of(options,
                          [&](const Option& each) { return inherits_rent(each, comparison); })) {
    sentences.emplace_back(
        "Other hardware is priced at the baseline's rent. Give its own, as in --with 'gpu=h100-sxm "
        "prices.per_gpu_hour=2.5'.");
  }
  if (std::ranges::none_of(options,
                           [](const Option& each) { return each.prices.purchase.has_value(); }))
    sentences.emplace_back("For the hours until a purchase pays back, give its --price.");
  if (!whole_run) sentences.emplace_back("For the cost of a whole run, give --samples.");
  page.table(rows);
  page.bullets(sentences);
}

}  // namespace stepsim::report
