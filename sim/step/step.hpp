#pragma once

#include <deque>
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
/// ranks. The nth collective of every rank is the same task, which so waits for all of them.
class Step {
 public:
  /// Its tasks go into `schedule`, which is empty.
  Step(const Job& job, const Parameters& parameters, Folding folding, Schedule& schedule);
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;

  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] const ComputeParameters& parameters() const { return parameters_.compute; }
  [[nodiscard]] const topology::Machine& machine() const { return machine_; }
  [[nodiscard]] bool folds_layers() const { return folding_ == Folding::folded; }
  [[nodiscard]] const Wiring& wiring() const { return wiring_; }
  [[nodiscard]] const std::vector<Pass>& passes() const { return passes_; }
  [[nodiscard]] Schedule& schedule() { return schedule_; }
  [[nodiscard]] const Schedule& schedule() const { return schedule_; }
  [[nodiscard]] std::span<Rank> ranks() { return ranks_; }
  [[nodiscard]] std::span<const Rank> ranks() const { return ranks_; }

  /// The task of the ranks' `index`th collective, made when the first of them asks.
  TaskId collective(std::size_t index, const Collective& call, double repeats);

  /// What one rank sends in a step.
  [[nodiscard]] ByCause<Bytes>& traffic() { return traffic_; }
  [[nodiscard]] const ByCause<Bytes>& traffic() const { return traffic_; }

 private:
  struct Channel {
    Channel(const topology::Machine& machine, Group members, const LinkParameters& parameters,
            LaneId stream)
        : group(members), communicator(machine, members, parameters), lane(stream) {}
    Group group;
    Communicator communicator;
    LaneId lane;
    std::vector<RouteId> routes;
  };

  Channel& channel_of(Group group);
  RouteId route_of(Channel& channel, int index);
  const GpuCost& cost_on(const Gpu& gpu);

  const Job& job_;
  const Parameters& parameters_;
  Folding folding_;
  topology::Machine machine_;
  Schedule& schedule_;
  Wiring wiring_;
  std::vector<Pass> passes_;
  std::deque<GpuCost> costs_;
  std::vector<Rank> ranks_;
  std::deque<Channel> channels_;
  std::vector<TaskId> collectives_;
  ByCause<Bytes> traffic_;
};

}  // namespace stepsim::sim
