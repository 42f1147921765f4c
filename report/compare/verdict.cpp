#include "report/compare/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/words.hpp"
#include "report/compare/words.hpp"

namespace stepsim::report {
namespace {

std::string changes_text(const std::vector<KeyChange>& changes) {
  std::vector<std::string> words;
  words.reserve(changes.size());
  for (const auto& [key, value] : changes)
    words.push_back(fmt::format("{}={}", key.substr(key.find('.') + 1), value));
  return words.empty() ? "the same settings" : joined(words, " ");
}

std::string replanned_text(const Replanned& best, const Result& baseline) {
  std::string outcome = fmt::format("is {} ({}), with {}", gain_text(best.speedup_range),
                                    name_of(best.verdict), changes_text(best.settings));
  if (best.verdict == Verdict::does_not_fit) {
    outcome = "fits with none";
  } else if (!best.baseline_fits) {
    outcome = fmt::format("fits with {}, and the baseline with none", changes_text(best.settings));
  }
  std::string text = fmt::format(
      "Other settings change this verdict. With each side at its best (--replan), the option {}.",
      outcome);
  if (best.baseline_fits && (!baseline.fits() || best.baseline_speedup > 1 + least_difference)) {
    text += fmt::format(
        " The baseline itself {} with {}.",
        baseline.fits() ? fmt::format("runs {} times as fast", factor_text(best.baseline_speedup))
                        : "fits",
        changes_text(best.baseline_settings));
  }
  return text;
}

/// Whether all that is in doubt is how much it loses.
bool can_only_lose(const Option& option) {
  return option.depends_on && option.speedup_range.low < 1 - least_difference &&
         option.speedup_range.high <= 1 + least_difference;
}

/// The verdict in a word or a few, and how far it goes.
std::pair<std::string, std::string> outcome_of(const Option& option, const Result& baseline) {
  if (!option.result.fits()) return {"no", baseline.fits() ? "does not fit" : "fits nowhere"};
  if (!baseline.fits()) return {"yes", "it makes the job fit"};
  const std::string gain = gain_text(option.speedup_range);
  if (can_only_lose(option)) return {"no", gain};
  if (option.depends_on) return {"it depends on " + option.depends_on->input, gain};
  return {option.verdict == Verdict::faster ? "yes" : "no", gain};
}

std::string likely_text(double speedup, Range<double> range) {
  std::string low = factor_text(range.low);
  const std::string high = factor_text(range.high);
  if (low == high) return low;
  return fmt::format("{} (likely {} to {})", factor_text(speedup), low, high);
}

std::string over_observed_text(const OverObserved& over) {
  const std::string text =
      fmt::format("Against your real run it would be {} times as fast", factor_text(over.speedup));
  if (!over.if_gap_stays)
    return text + ", but that run beat the prediction for unknown reasons, and this one may too.";
  return fmt::format("{}, but only if it also ends that run's unexplained delay; if not, {} times.",
                     text, factor_text(*over.if_gap_stays));
}

}  // namespace

std::string verdict_text(const Option& option, const Comparison& comparison,
                         std::string_view subject) {
  const Result& result = option.result;
  const bool baseline_fits = comparison.baseline.result.fits();
  if (!result.fits()) {
    const bool doubtful = result.fits_host && result.memory.borderline();
    return fmt::format("No{}: it {}{}{}. {}", subject, doubtful ? "probably " : "",
                       baseline_fits ? "does not fit" : "fits on neither side",
                       comparison.batch ? ", even with the leanest settings" : "", option.reason);
  }
  if (!baseline_fits) return fmt::format("Yes{}: it makes the job fit. {}", subject, option.reason);

  const std::string gain = gain_text(option.speedup_range);
  if (can_only_lose(option)) {
    return fmt::format("No{}: {}; how much depends on {}. {}", subject, gain,
                       option.depends_on->input, option.reason);
  }
  if (option.depends_on) {
    return fmt::format("It depends{}: {}, according to {}. {}", subject, gain,
                       option.depends_on->input, option.reason);
  }
  return fmt::format("{}{}: {}. {}", option.verdict == Verdict::faster ? "Yes" : "No", subject,
                     gain, option.reason);
}

const Option& best_of(const Comparison& comparison) {
  return *std::ranges::max_element(comparison.options, {}, [](const Option& option) {
    return std::pair(option.result.fits(), option.speedup);
  });
}

std::string methods_verdict_text(const Comparisons& all) {
  std::vector<std::pair<std::string, std::vector<std::string>>> groups;
  for (const Comparison& comparison : all.each) {
    const Option& best = best_of(comparison);
    auto [word, extent] = outcome_of(best, comparison.baseline.result);
    if (comparison.options.size() > 1 && best.result.fits()) extent += " with " + best.changes;
    if (groups.empty() || groups.back().first != word)
      groups.emplace_back().first = std::move(word);
    groups.back().second.push_back(fmt::format("{} ({})", method_text(*comparison.method), extent));
  }
  std::vector<std::string> clauses;
  clauses.reserve(groups.size());
  for (auto& [word, methods] : groups) {
    const std::string last = methods.back();
    methods.pop_back();
    clauses.push_back(fmt::format("{} for {}{}{}", word, joined(methods, ", "),
                                  methods.empty() ? "" : " and ", last));
  }
  return capitalized(joined(clauses, "; ")) + '.';
}

std::vector<std::string> caveats(const Option& option, const Result& baseline) {
  std::vector<std::string> sentences;
  if (option.result.fits() && baseline.fits() && option.speedup_at_x4 &&
      std::abs(*option.speedup_at_x4 / option.speedup - 1) > least_difference) {
    sentences.push_back(fmt::format(
        "That is in x16 slots, where the speed-up is {}. Yours may be x4, where it is {}.",
        likely_text(option.speedup, option.range_at_x16),
        likely_text(*option.speedup_at_x4, option.range_at_x4)));
  }
  const Cluster& machine = baseline.scenario.cluster;
  if (machine.measured && baseline.bottleneck == Cause::pcie &&
      *machine.gpu != *option.result.scenario.cluster.gpu) {
    sentences.emplace_back(
        "The other GPU has the catalog's PCIe rates, not those measured here. If it is your board "
        "that limits them, expect less.");
  }
  if (option.result.fits() && option.result.memory.borderline())
    sentences.emplace_back("Its memory is borderline.");
  if (option.over_observed && option.result.fits())
    sentences.push_back(over_observed_text(*option.over_observed));
  const bool stays_no = option.replanned && option.replanned->verdict == Verdict::slower &&
                        can_only_lose(option) && baseline.fits();
  if (option.replanned && !stays_no)
    sentences.push_back(replanned_text(*option.replanned, baseline));
  return sentences;
}

}  // namespace stepsim::report
