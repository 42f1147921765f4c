#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "core/finding.hpp"
#include "core/observation.hpp"

namespace stepsim {

/// What `explain` concludes: docs/explain.md.
enum class Conclusion { hardware, settings, unexplained, does_not_fit, log };
template <>
inline constexpr auto names<Conclusion> = spell("hardware", "settings", "unexplained",
                                                "does-not-fit", "log");

/// A real run with a time, as steps and samples.
struct TimedRun {
  Observation observation;
  Result expected;  ///< Anchored on the runs that are accounted for.
  bool accounted_for = false;
  Seconds step_time;  ///< Observed, or worked back from the epoch or the run.
  double samples_per_second = 0;
  Seconds predicted_step_time;  ///< Without any run.

  /// Observed over expected time.
  [[nodiscard]] double excess() const { return step_time / expected.step_time; }
};

/// Another run held against the one that is explained. Ratios are of samples a second, the
/// explained run's over the other's.
struct Contrast {
  TimedRun other;
  double observed = 1;
  double predicted = 1;  ///< Without any run.
  Range<double> predicted_range;
  /// Where a sample's time differs the most, and that cause's share of the predicted difference.
  Cause cause = Cause::compute;
  double share = 0;
};

/// What the fixes that cost nothing give when all are made.
struct CombinedFix {
  std::vector<KeyChange> changes;
  double speedup = 1;
};

struct Diagnosis {
  Conclusion conclusion = Conclusion::hardware;
  std::optional<Estimate> estimate;  ///< Absent for a log alone.
  std::optional<TimedRun> run;       ///< The one that is explained.
  std::vector<Contrast> contrasts;
  std::optional<TimedRun> unexplained;        ///< The run that the suspects are about.
  std::vector<JobObservation> preprocessing;  ///< Where only start-up was timed; slowest first.
  std::vector<Finding> findings;              ///< Refusals, then gains, the largest first.
  std::size_t suspects = 0;  ///< How many of those, at the end, are guesses at what is unexplained.
  std::size_t doubtful = 0;  ///< How many of the suspects, at the end, another run speaks against.
  std::optional<CombinedFix> together;
  std::vector<std::string> notes;

  /// Nothing is wrong or unexplained. There may be advice.
  [[nodiscard]] bool healthy() const {
    for (const Finding& finding : findings) {
      if (finding.kind == FindingKind::fault) return false;
    }
    return conclusion == Conclusion::hardware;
  }
};

}  // namespace stepsim
