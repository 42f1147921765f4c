#include "planner/diagnosis/together.hpp"

#include "planner/diagnosis/causes/causes.hpp"

namespace stepsim::planner::diagnosis {
namespace {

std::optional<Variant> best_free_fix(const Subject& job) {
  std::optional<Variant> best;
  for (const Lead& lead : leads_of(job)) {
    const std::vector<const Way*> ways = worthwhile_ways(job, lead);
    if (lead.of_whole_job || ways.empty() || ways.front()->price != Price::none) continue;
    const Variant& variant = ways.front()->variant;
    if (!best || useful_rate(variant.result) > useful_rate(best->result)) best = variant;
  }
  return best;
}

}  // namespace

std::optional<CombinedFix> together(const Subject& job) {
  constexpr int most_fixes = 5;
  Subject fixed = job;
  int made = 0;
  for (; made < most_fixes; ++made) {
    std::optional<Variant> next = best_free_fix(fixed);
    if (!next) break;
    fixed = job.with(std::move(next->scenario), std::move(next->result));
  }
  if (made < 2) return std::nullopt;
  return CombinedFix{changes_between(job.stated(), fixed.stated()),
                     useful_rate(fixed.result()) / useful_rate(job.result())};
}

}  // namespace stepsim::planner::diagnosis
