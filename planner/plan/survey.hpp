#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "core/plan.hpp"
#include "core/progress.hpp"
#include "planner/search/batches.hpp"
#include "planner/search/tuner.hpp"

namespace stepsim::planner {

/// The range asked for. Without one: what the stated micro-batch and accumulation make on all
/// GPUs, or else the first doubling of one pass on all GPUs that reaches 64 (256 for images).
[[nodiscard]] Range<double> global_batch_of(const PlanQuestion& question);

/// The batches that the question's job can make on a machine.
[[nodiscard]] Batches batches_on(const MachineOffer& machine, const PlanQuestion& question);

/// A scenario with its time, cost and room. The result has no ranges.
[[nodiscard]] Plan plan_of(Scenario scenario, std::vector<int> devices, const MachineOffer& machine,
                           const PlanQuestion& question, const Simulator& simulator);

/// The best settings on every part of every machine. On given GPUs the fastest settings are taken
/// to be the cheapest too, as they are for rent and nearly are for electricity.
class Survey {
 public:
  /// The arguments must outlive it.
  Survey(const PlanQuestion& question, const Simulator& simulator, const Progress& progress,
         bool doubts_slots = true);
  Survey(const Survey&) = delete;
  Survey& operator=(const Survey&) = delete;

  /// One for each machine and count of GPUs on which the job has room, the fewest GPUs first.
  [[nodiscard]] const std::vector<Plan>& plans() const { return plans_; }

  /// On the GPUs of `plan`, each other strategy at its best, or at its leanest if it has no room.
  [[nodiscard]] std::vector<Plan> other_strategies(const Plan& plan);

  /// On the GPUs of `plan`, the best that has less of each degree, and the best that has more.
  [[nodiscard]] std::vector<Plan> other_layouts(const Plan& plan);

  /// What comes nearest to having room. Throws the InputError of a job that cannot run at all.
  [[nodiscard]] std::optional<Plan> leanest(const MachineOffer* only = nullptr);

  [[nodiscard]] std::size_t searched() const;
  [[nodiscard]] std::size_t simulated() const;

 private:
  struct Site {
    const MachineOffer* machine = nullptr;
    Scenario scenario;
    std::vector<int> devices;
    std::optional<Tuner> tuner;
  };

  [[nodiscard]] Site* site_of(const Plan& plan);
  [[nodiscard]] Plan plan_at(const Site& site, const Settings& settings) const;

  const PlanQuestion& question_;
  const Simulator& simulator_;
  SearchRules rules_;
  std::vector<Site> sites_;
  std::vector<Plan> plans_;
};

}  // namespace stepsim::planner
