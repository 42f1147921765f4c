#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/job_files.hpp"
#include "core/key_changes.hpp"
#include "core/names.hpp"
#include "core/observation.hpp"
#include "core/prices.hpp"
#include "core/result.hpp"

namespace stepsim {

/// Plans closer than this share tie: repeats of one real run differ by about as much.
inline constexpr double plan_tie = 0.02;

/// See planner/search/headroom.hpp.
inline constexpr double usual_headroom = 0.1;

/// Another framework is other code and other checkpoints, so it must gain this much to be chosen.
inline constexpr double least_gain_of_a_move = 0.25;

/// Where the length of the run is not known, times and costs are for this many samples.
inline constexpr double nominal_samples = 1e6;

enum class Goal { time, cost, gpus };
template <>
inline constexpr auto names<Goal> = spell("time", "cost", "gpus");

struct SearchRules {
  Range<double> global_batch;
  double headroom = usual_headroom;
  bool exhaustive = false;
  bool doubts_slots = true;  ///< Offload is ranked at x4 where a desktop's slots are not stated.
  std::function<void()> poll = [] {};  ///< Called often. It may throw Interrupted.
};

/// A machine that is owned, or may be bought or rented. A plan uses all of it or a part.
struct MachineOffer {
  std::string name;  ///< Empty for the scenario's own cluster.
  Cluster cluster;
  Prices prices;
};

/// What `stepsim plan` is asked: docs/plan.md.
struct PlanQuestion {
  Scenario scenario;  ///< What it states stays. Its cluster is not used.
  std::vector<MachineOffer> machines;
  Goal goal = Goal::time;
  std::optional<Range<double>> global_batch;
  std::optional<Seconds> deadline;
  std::optional<double> budget;
  Setting<double> hours_per_month{730};
  Setting<double> months{36};  ///< Over which a purchase is written off.
  double headroom = usual_headroom;
  bool exhaustive = false;
  std::optional<Scenario> baseline;  ///< The job as its own files have it.
  std::vector<Observation> observations;
};

/// One way to run the job.
struct Plan {
  Scenario scenario;  ///< States what the user did, and all that the search chose.
  Estimate estimate;  ///< Only those in Planning::plans have ranges.
  std::string machine;
  std::vector<int> devices;  ///< Of each node, numbered as in the whole machine.
  Seconds time;              ///< Of the whole job.
  std::optional<double> cost;
  std::optional<double> running_cost;  ///< `cost` without the purchase.
  Bytes reserve;                       ///< What should stay free on the GPU beyond the need.
  bool has_room = true;
  bool within_limits = true;  ///< The deadline and the budget.
  bool ties = false;          ///< With the best plan.
  std::string why;            ///< It wins, or loses. The report words it.

  [[nodiscard]] const Result& result() const { return estimate.result; }
  [[nodiscard]] int gpus() const { return result().scenario.cluster.gpus(); }
  [[nodiscard]] double gpu_hours() const { return gpus() * time.value() / 3600; }
  [[nodiscard]] Bytes spare() const { return result().memory.capacity - result().memory.needed; }
};

/// When a bought machine has cost less than renting would have for the same work.
struct BreakEven {
  std::string bought;
  std::string rented;
  std::optional<double> month;  ///< Nothing if never.
};

/// Why there is no plan.
enum class Obstacle { global_batch, memory, deadline, budget };
template <>
inline constexpr auto names<Obstacle> = spell("global-batch", "memory", "deadline", "budget");

enum class RemedyKind { demand, setting, hardware, learning };
template <>
inline constexpr auto names<RemedyKind> = spell("demand", "setting", "hardware", "learning");

/// A change of the question after which there is a plan, and that plan.
struct Remedy {
  RemedyKind kind = RemedyKind::demand;
  std::vector<KeyChange> changes;
  Plan plan;
  std::string why;
};

struct Nearest {
  Obstacle obstacle = Obstacle::memory;
  std::optional<Plan> closest;   ///< The leanest, the fastest or the cheapest, by the obstacle.
  std::vector<Remedy> remedies;  ///< The smallest first.
  std::string why;
};

/// What becomes of the best plan if the slots, which are not stated, have four lanes.
struct NarrowSlots {
  Seconds time;
  Plan instead;
};

/// A machine on offer that has no plan within the limits.
struct RuledOut {
  std::string machine;
  std::optional<Plan> closest;  ///< Its fastest, or else its leanest.
  std::string why;
};

struct Planning {
  PlanQuestion question;
  Range<double> global_batch;  ///< As asked, or as chosen.
  bool chose_global_batch = false;
  std::optional<double> batch_for_all_gpus;  ///< The nearest, where this one leaves GPUs out.
  std::size_t searched = 0;
  std::size_t simulated = 0;

  std::vector<Plan> plans;       ///< The best first; one for each count of a machine's GPUs.
  std::vector<Plan> frontier;    ///< No other is both faster and cheaper. The fastest first.
  std::vector<Plan> strategies;  ///< Each other strategy at its best, on the best plan's GPUs.
  std::vector<Plan> layouts;     ///< There too, the best with less and with more of each degree.
  std::optional<Plan> all_gpus;  ///< The best on the whole machine, if the best plan uses less.
  bool chose_framework = false;  ///< None was named, and the plans are not the Trainer's.
  std::optional<Plan> other_framework;  ///< The best of the one that lost, where two were searched.
  std::optional<Framework> untried_framework;  ///< Has degrees, which might gain on these nodes.
  std::optional<Plan> baseline;
  std::optional<Result> as_trainer_runs;  ///< The best plan with fp32 weights, where that differs.
  std::optional<NarrowSlots> narrow_slots;  ///< Where another plan would then be much faster.
  std::optional<Plan> in_wide_slots;  ///< Much faster, if unstated slots have all their lanes.
  std::vector<RuledOut> ruled_out;
  std::vector<BreakEven> break_evens;
  std::optional<Nearest> nearest;  ///< Where there is no plan.
  std::vector<std::string> notes;
  std::vector<Unmodelled> unmodelled;

  std::vector<KeyChange> changes;  ///< From the baseline to the best plan.
  JobEdits edits;                  ///< Those, in the job's own files.
  std::vector<std::string> written;
};

}  // namespace stepsim
