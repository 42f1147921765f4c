#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/diagnosis.hpp"
#include "planner/diagnosis/subject.hpp"

namespace stepsim::planner::diagnosis {

/// A way in which the job or the machine may not be as described.
using Edit = std::function<void(Scenario&)>;

struct Suspect {
  std::string cause;
  std::string evidence;
  std::string check;
  std::string fix;
  Edit edit;  ///< Empty where no key of a scenario can say it.
};

/// A run that is not accounted for, and the suspects that could account for it.
class Gap {
 public:
  /// `job` is that run's.
  Gap(const Subject& job, const TimedRun& run) : job_(job), run_(run) {}

  [[nodiscard]] const Subject& job() const { return job_; }
  [[nodiscard]] const TimedRun& run() const { return run_; }
  [[nodiscard]] Seconds of_a_step() const { return run_.step_time - run_.expected.step_time; }

  /// The value within `bounds` at which the simulation gives the observed time.
  [[nodiscard]] std::optional<double> solve(Range<double> bounds,
                                            const std::function<Edit(double)>& edit_for) const;

  /// The index of the edit that comes nearest to the observed time.
  [[nodiscard]] std::size_t nearest(std::span<const Edit> edits) const;

  /// Where the edit accounts for the size of the gap: "a step would take 2.1 s, which leaves ...".
  [[nodiscard]] std::optional<std::string> outcome_of(const Edit& edit) const;

  struct Ranked {
    std::vector<Finding> likely;
    std::vector<Finding> doubtful;  ///< Another of the runs speaks against them, as they say.
  };
  [[nodiscard]] Ranked findings(std::vector<Suspect> suspects,
                                std::span<const TimedRun> runs) const;

 private:
  /// Simulated over observed time.
  [[nodiscard]] std::optional<double> ratio(const TimedRun& run, const Edit& edit) const;

  const Subject& job_;
  const TimedRun& run_;
};

/// The likeliest first.
[[nodiscard]] std::vector<Suspect> suspects_of_slow_run(const Gap& gap);
[[nodiscard]] std::vector<Suspect> suspects_of_fast_run(const Gap& gap);

// The families of the former.
void add_link_suspects(const Gap& gap, std::vector<Suspect>& suspects);
void add_host_suspects(const Gap& gap, std::vector<Suspect>& suspects);
void add_job_suspects(const Gap& gap, std::vector<Suspect>& suspects);
void add_time_outside_steps(const Gap& gap, std::vector<Suspect>& suspects);

/// Adds the suspect if its edit accounts for the gap, with the outcome after its evidence.
void add_if_it_accounts(const Gap& gap, Suspect suspect, std::vector<Suspect>& suspects);

}  // namespace stepsim::planner::diagnosis
