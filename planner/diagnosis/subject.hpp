#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/degrees.hpp"
#include "estimate/anchor.hpp"
#include "planner/diagnosis/diagnose.hpp"
#include "planner/search/tuner.hpp"

namespace stepsim::planner::diagnosis {

/// A job under examination, and the means to try changes of it with what real runs have shown.
class Subject {
 public:
  /// The last three must outlive it.
  Subject(Scenario scenario, Result result, const Facts& facts, const estimate::Trial& trial,
          const estimate::Evidence& evidence);

  /// As the user gave it. Changes start from this, so that defaults follow them.
  [[nodiscard]] const Scenario& stated() const { return stated_; }
  [[nodiscard]] const Result& result() const { return result_; }
  [[nodiscard]] const Facts& facts() const { return *facts_; }

  // With every default filled in.
  [[nodiscard]] const Cluster& cluster() const { return result_.scenario.cluster; }
  [[nodiscard]] const Training& training() const { return result_.scenario.training; }
  [[nodiscard]] const Data& data() const { return result_.scenario.data; }

  /// The changed job at the likeliest inputs. Nothing where it cannot run.
  [[nodiscard]] std::optional<Result> simulate(const Scenario& changed) const;
  [[nodiscard]] Subject with(Scenario changed, Result result) const;

  /// For a search among changed jobs.
  [[nodiscard]] Simulator simulator() const { return simulator_with(*trial_, *evidence_); }

  /// The same with ranges, for a job that can run.
  [[nodiscard]] Result estimate(const Scenario& changed) const;

  /// The range of a `speedup` that the change gives, with the inputs moved on both sides at once.
  [[nodiscard]] Range<double> range_of(double speedup, const Scenario& changed) const;

  /// Whether the changed job fits with the reserve that a plan keeps or over the whole range of its
  /// need, or needs no more than this one, which runs.
  [[nodiscard]] bool has_room_for(const Scenario& changed, const Result& result) const;

  /// Whether the job is known or predicted to get through a step.
  [[nodiscard]] bool runs() const;

  /// The share of the step in which the GPU is idle for this cause.
  [[nodiscard]] double idle_share(Cause cause) const;

  /// "train.sh:3 sets NAME=1", where the job's files set that variable.
  [[nodiscard]] std::optional<std::string> setting_of(std::string_view variable) const;

 private:
  Scenario stated_;
  Result result_;
  const Facts* facts_;
  const estimate::Trial* trial_;
  const estimate::Evidence* evidence_;
};

/// Ranks that each work on samples of their own.
[[nodiscard]] double replicas(const Result& result);

/// Samples a second, of which those that several ranks repeat count once.
[[nodiscard]] double useful_rate(const Result& result);

[[nodiscard]] bool is_one_process(const Training& training);

/// Whether weights are gathered again in every pass.
[[nodiscard]] bool gathers_weights(const Training& training);

/// "42%", rounded down so that a part never reads as the whole.
[[nodiscard]] std::string share_text(double share);

}  // namespace stepsim::planner::diagnosis
