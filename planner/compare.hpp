#pragma once

#include <functional>
#include <optional>
#include <span>

#include "core/comparison.hpp"
#include "core/knowledge.hpp"
#include "core/observation.hpp"
#include "core/progress.hpp"
#include "estimate/anchor.hpp"

namespace stepsim::planner {

/// A baseline, anchored on the observations, that other scenarios are held against. An input that
/// both sides share is moved on both at once, so a speed-up's range is often far narrower than
/// either step time's.
///
/// A desktop's unstated slots are no matter of chance: the range spans all that the comparison
/// gives at x16 and at x4, unless a timed run has told of them.
class Yardstick {
 public:
  /// Gives a side the settings that it would use once its slots are known to be narrow.
  using Retune = std::function<Scenario(const Alternative&)>;

  /// `knowledge` must outlive it.
  Yardstick(const Scenario& baseline, std::span<const Observation> observations,
            const Knowledge& knowledge, Retune retune = {});

  /// On all cores.
  [[nodiscard]] Comparison compare(std::span<const Alternative> alternatives,
                                   const Progress& progress) const;

  /// At the likeliest inputs, without ranges.
  [[nodiscard]] Result simulate(const Scenario& scenario) const;

 private:
  struct Tried {
    estimate::Trial trial;
    estimate::Response response;
  };

  [[nodiscard]] Option judge(const Alternative& alternative) const;
  [[nodiscard]] std::optional<Tried> in_narrow_slots(const estimate::Trial& trial,
                                                     Alternative side) const;
  [[nodiscard]] std::optional<OverObserved> over_observed(const Result& option) const;

  Retune retune_;
  estimate::Trial trial_;
  estimate::Anchored anchored_;
  std::optional<Tried> narrow_;
};

/// Holds each alternative against the baseline, as they are stated.
[[nodiscard]] Comparison compare(const Scenario& baseline,
                                 std::span<const Alternative> alternatives,
                                 std::span<const Observation> observations,
                                 const Knowledge& knowledge,
                                 const Progress& progress = no_progress);

}  // namespace stepsim::planner
