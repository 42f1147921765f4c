#pragma once

#include <deque>
#include <list>
#include <span>
#include <vector>

#include "core/parameters.hpp"
#include "sim/collectives/communicator.hpp"
#include "sim/job/job.hpp"
#include "sim/kernels/model_cost.hpp"
#include "sim/simulate.hpp"
#include "sim/step/rank.hpp"
#include "sim/step/schedule.hpp"
#include "sim/step/wiring.hpp"
#include "topology/machine.hpp"

namespace stepsim::sim {

/// One optimizer step while it is being laid out: the simulated ranks, and what they share.
///
/// A strategy is written for one rank, as real training code is, and is run once for each class of
/// ranks. The nth collective of every rank of a stage is the same task, which so waits for all of
/// them.
class Step {
 public:
  /// Its tasks go into `schedule`, which is empty. A pipeline may be laid out for fewer
  /// `micro_batches` than the job has. `log` is filled too, if there is one.
  Step(const Job& job, const Parameters& parameters, Folding folding, int micro_batches,
       Schedule& schedule, TraceLog* log = nullptr);
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;

  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] const ComputeParameters& parameters() const { return parameters_.compute; }
  [[nodiscard]] int micro_batches() const { return micro_batches_; }
  [[nodiscard]] const topology::Machine& machine() const { return machine_; }
  [[nodiscard]] bool folds_layers() const { return folding_ == Folding::folded; }
  [[nodiscard]] TraceLog* log() const { return log_; }
  [[nodiscard]] const ExchangeTimer& exchanges() const { return exchanges_; }
  [[nodiscard]] const Wiring& wiring() const { return wiring_; }
  [[nodiscard]] const std::vector<Pass>& passes() const { return passes_; }
  [[nodiscard]] Schedule& schedule() { return schedule_; }
  [[nodiscard]] const Schedule& schedule() const { return schedule_; }
  [[nodiscard]] std::span<Rank> ranks() { return ranks_; }
  [[nodiscard]] std::span<const Rank> ranks() const { return ranks_; }

  /// The index of a stage's first simulated rank.
  [[nodiscard]] int first_rank(int stage) const;
  /// Those of a node's groups that begin in the stage.
  [[nodiscard]] Group within_stage(int stage, Group group) const;
  Communicator& communicator_of(Group group);

  /// The task of the `index`th collective of a stage's ranks, made when the first of them asks.
  TaskId collective(int stage, std::size_t index, const Collective& call, double repeats);

  /// What one rank sends in a step.
  [[nodiscard]] ByCause<Bytes>& traffic() { return traffic_; }
  [[nodiscard]] const ByCause<Bytes>& traffic() const { return traffic_; }

 private:
  struct Channel {
    Group group;
    Communicator* communicator = nullptr;
    LaneId lane = no_id;
    std::vector<RouteId> routes;
  };
  struct Stage {
    std::vector<Channel> channels;
    std::vector<TaskId> collectives;
  };

  Channel& channel_of(int stage, Group group);
  RouteId route_of(int stage, Channel& channel, int index);
  const GpuCost& cost_on(const RankClass& members);

  const Job& job_;
  Parameters parameters_;  ///< With the cluster's measured rates.
  Folding folding_;
  topology::Machine machine_;
  Schedule& schedule_;
  TraceLog* log_;
  std::vector<RankClass> classes_;
  Wiring wiring_;
  int micro_batches_;
  std::vector<Pass> passes_;
  ExchangeTimer exchanges_;
  std::deque<GpuCost> costs_;
  std::vector<Rank> ranks_;
  std::list<std::pair<Group, Communicator>> communicators_;
  std::vector<Stage> stages_;
  ByCause<Bytes> traffic_;
};

}  // namespace stepsim::sim
