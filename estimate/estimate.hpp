#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "core/knowledge.hpp"
#include "core/result.hpp"
#include "estimate/trial.hpp"

// Ranges. Each uncertain input is simulated at its 10th and 90th percentile. What that adds to the
// logarithm of a figure is summed in quadrature over the inputs, and so is what it takes away, each
// with a floor for what no input explains. Left out: how two inputs act together.

namespace stepsim::estimate {

/// 80% of a normal distribution is within this many standard deviations.
inline constexpr double reach = 1.2816;

/// The two points at which each input is tried.
using Probes = std::map<Unsure, std::array<Deviations, 2>>;

/// What real runs have shown of the inputs. Empty where there were none.
struct Evidence {
  Deviations likeliest;
  Probes probes;  ///< Other inputs move with each, so that the runs are still accounted for.
  std::vector<Result> timed_runs;  ///< As simulated at `likeliest`.
  std::vector<Result> sized_runs;  ///< Those whose memory was seen.
};

/// The logarithms of an estimate's figures at one probe, less those at the likeliest inputs.
struct Shift {
  double time = 0;
  double device = 0;
  double needed = 0;
};

struct Response {
  Result result;  ///< At the likeliest inputs, with its ranges.
  std::map<Unsure, std::array<Shift, 2>> shifts;
};

/// The two sides of a range, each a sum in quadrature.
class Width {
 public:
  /// `floor` is a standard deviation.
  explicit Width(double floor) : Width(floor, floor) {}
  Width(double floor_below, double floor_above)
      : below_(reach * reach * floor_below * floor_below),
        above_(reach * reach * floor_above * floor_above) {}

  void add(const Doubt& doubt, double shift, double other_shift);
  [[nodiscard]] Range<double> around(double value) const;

  /// The input that added the most, if any added to it.
  [[nodiscard]] std::optional<Doubt> largest() const;

 private:
  double below_;
  double above_;
  double largest_span_ = 1e-9;
  const Doubt* largest_ = nullptr;
};

/// The standard deviation of what no input explains of the ratio of two step times. They share
/// that error as far as they spend their time alike, both by the pass and by the sample.
[[nodiscard]] double floor_between(const Result& a, const Result& b, const Doubts& doubts);
[[nodiscard]] double memory_floor_between(const Result& a, const Result& b, const Doubts& doubts);

/// An input that no run has shown anything of is tried alone.
[[nodiscard]] Probes probes_of(const Trial& trial, const Evidence& evidence);

[[nodiscard]] Response respond(const Trial& trial, const Evidence& evidence);

/// sim::simulate, with ranges that hold 80% of real runs and the input that widens them the most.
[[nodiscard]] Result estimate(const Scenario& scenario, const Knowledge& knowledge);

}  // namespace stepsim::estimate
