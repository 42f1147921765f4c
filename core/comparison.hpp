#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "core/cost.hpp"
#include "core/key_changes.hpp"
#include "core/names.hpp"
#include "core/observation.hpp"
#include "core/prices.hpp"
#include "core/result.hpp"
#include "core/sweep.hpp"

namespace stepsim {

/// A speed-up within this of 1 is no difference.
inline constexpr double least_difference = 0.03;

enum class Verdict { faster, slower, no_difference, depends, does_not_fit };
template <>
inline constexpr auto names<Verdict> = spell("faster", "slower", "no-difference", "depends",
                                             "does-not-fit");

/// A way to fine-tune.
enum class Method { qlora, lora, full };
template <>
inline constexpr auto names<Method> = spell("qlora", "lora", "full");

/// A scenario to hold against the baseline.
struct Alternative {
  std::string changes;  ///< As the user wrote them.
  Scenario scenario;
  std::vector<std::string> keys;  ///< Those that the changes name. A search leaves them alone.
  Prices prices;
  std::optional<Scenario> fallback;  ///< With the baseline's settings, where a search found better.
};

/// The speed-up over a real run of the baseline that no plausible input accounts for.
struct OverObserved {
  double speedup = 1;                  ///< If the option is free of what is unexplained.
  std::optional<double> if_gap_stays;  ///< If each sample still loses that time.
};

/// How an option fares once both sides use their best settings.
struct Replanned {
  double speedup = 1;
  Range<double> speedup_range;
  Verdict verdict = Verdict::no_difference;
  bool baseline_fits = true;
  double baseline_speedup = 1;  ///< What the baseline gains by its settings alone.
  std::vector<KeyChange> baseline_settings;
  std::vector<KeyChange> settings;
};

struct Option {
  std::string changes;
  Result result;
  double speedup = 1;  ///< Samples per second, over the baseline's.
  Range<double> speedup_range;
  double speedup_before = 1;  ///< Without the observed runs.
  Verdict verdict = Verdict::no_difference;
  std::optional<Doubt> depends_on;  ///< With Verdict::depends.
  std::string reason;               ///< Left for report/ to word.

  std::optional<double> speedup_at_x4;  ///< Where a desktop's slots are not stated.
  Range<double> range_at_x16;           ///< With that: the two parts of `speedup_range`.
  Range<double> range_at_x4;
  std::optional<OverObserved> over_observed;
  std::vector<KeyChange> settings;     ///< What a search changed.
  std::optional<Result> fallback;      ///< That of the alternative's.
  std::optional<Replanned> replanned;  ///< Where that would change the verdict.
  Prices prices;
  RunningCost cost;
  std::optional<Payback> payback;  ///< Where there is a purchase, and both sides fit.
};

/// The global batch of a comparison of best against best.
struct CommonBatch {
  double samples = 0;
  bool assumed = false;
};

struct Comparison {
  Estimate baseline;
  std::vector<Option> options;

  std::optional<Method> method;      ///< Where stepsim chose it.
  std::optional<CommonBatch> batch;  ///< Where each side has its best settings.
  std::vector<KeyChange> settings;   ///< What a search changed of the baseline.
  Prices prices;
  RunningCost cost;
  std::vector<Curve> curves;
};

/// The whole answer to a question.
struct Comparisons {
  std::vector<Comparison> each;  ///< One, or one for each method.
  std::size_t main = 0;          ///< That of the method which the baseline is likeliest to run.
  std::optional<Sweep> sweep;
};

}  // namespace stepsim
