#include "sim/step/step.hpp"

#include <algorithm>
#include <numeric>

#include "core/names.hpp"

namespace stepsim::sim {
namespace {

/// Every pass starts with the host waiting for the GPU, so all between the first and the last are
/// alike, and one stands for them.
std::vector<Pass> passes_of(int count, Folding folding) {
  if (folding != Folding::unfolded && count > 3) {
    return {{.first = true}, {.repeats = count - 2.0}, {.last = true}};
  }
  std::vector<Pass> passes(count);
  passes.front().first = true;
  passes.back().last = true;
  return passes;
}

std::vector<RankClass> classes_of(const Job& job, const topology::Machine& machine,
                                  Folding folding) {
  std::vector<int> leaders = machine.representatives();
  if (folding == Folding::unfolded || job.runtime == Runtime::layer_split) {
    std::iota(leaders.begin(), leaders.end(), 0);
  } else if (job.runtime == Runtime::data_parallel) {
    leaders.front() = -1;  // GPU 0 has work of its own.
  }
  std::vector<RankClass> classes;
  for (int gpu = 0; gpu < std::ssize(leaders); ++gpu) {
    auto known = std::ranges::find(classes, leaders[gpu], [&](const RankClass& members) {
      return leaders[members.gpus.front()];
    });
    if (known == classes.end()) known = classes.emplace(known);
    known->gpus.push_back(gpu);
  }
  if (folding == Folding::unfolded) {
    for (int rank = static_cast<int>(leaders.size()); rank < job.gpus(); ++rank) {
      const int per_node = *job.scenario.cluster.gpus_per_node;
      classes.push_back({.node = rank / per_node, .gpus = {rank % per_node}});
    }
  }
  return classes;
}

/// The share of the buffer that each rank of a ring sends.
double sent_share(const Collective& call) {
  if (call.op == CollectiveOp::broadcast) return 1;
  return (call.op == CollectiveOp::all_reduce ? 2 : 1) * (1 - 1.0 / call.group.size);
}

}  // namespace

Step::Step(const Job& job, const Parameters& parameters, Folding folding, Schedule& schedule)
    : job_(job),
      parameters_(parameters),
      folding_(folding),
      machine_(job.scenario.cluster, parameters.links),
      schedule_(schedule),
      wiring_(schedule_.graph(), machine_,
              folding == Folding::unfolded ? *job.scenario.cluster.nodes : 1),
      passes_(passes_of(*job.training().grad_accum, folding)) {
  for (RankClass& members : classes_of(job, machine_, folding)) {
    const GpuCost& cost = cost_on(job.scenario.cluster.gpu_at(members.gpus.front()));
    ranks_.emplace_back(*this, static_cast<int>(ranks_.size()), std::move(members), cost);
  }
}

const GpuCost& Step::cost_on(const Gpu& gpu) {
  for (const GpuCost& cost : costs_) {
    if (cost.timer.gpu() == gpu) return cost;
  }
  const Training& training = job_.training();
  const KernelSettings settings{
      .power_limit = job_.scenario.cluster.power_limit.value_or(gpu.power),
      .attention = training.attention.value_or(Attention::eager),
      .tf32 = training.precision != Precision::fp32,
      .bf16 = is_bf16(*training.precision),
      .python_autograd = job_.habits.python_autograd,
      .pads_matrices = job_.habits.pads_vocabulary,
      .ranks = job_.data_parallel_ranks()};
  return costs_.emplace_back(KernelTimer(gpu, settings, parameters_.compute), job_.workload);
}

Step::Channel& Step::channel_of(Group group) {
  for (Channel& channel : channels_) {
    if (channel.group.size == group.size && channel.group.stride == group.stride) return channel;
  }
  const LaneId lane =
      schedule_.add_lane({.name = group.stride == 1 ? "NCCL" : "NCCL across groups"});
  return channels_.emplace_back(machine_, group, parameters_.links, lane);
}

RouteId Step::route_of(Channel& channel, int index) {
  if (index >= std::ssize(channel.routes)) channel.routes.resize(index + 1, no_id);
  if (channel.routes[index] != no_id) return channel.routes[index];

  const CollectiveRoute& route = channel.communicator.routes()[index];
  std::vector<Use> uses = wiring_.uses_everywhere(route.loads);
  for (const Rank& rank : ranks_) {
    const double taken = parameters().nccl_interference * route.sms / rank.timer().gpu().sms;
    // Saturates, so that even two collectives at once leave compute some of the GPU.
    uses.push_back({rank.sms(), taken / (1 + 2 * taken) / route.idle_rate.value()});
  }
  return channel.routes[index] = schedule_.graph().add_route(uses, route.rate_limit.value());
}

TaskId Step::collective(std::size_t index, const Collective& call, double repeats) {
  if (index < collectives_.size()) return collectives_[index];

  Channel& channel = channel_of(call.group);
  const CollectiveFlow flow = channel.communicator.flow(call.op, call.bytes / call.calls);
  const Cause cause = channel.communicator.routes()[flow.route].cause;
  traffic_[cause] += call.bytes * sent_share(call) * repeats;
  return collectives_.emplace_back(schedule_.add({.lane = channel.lane,
                                                  .route = route_of(channel, flow.route),
                                                  .delay = flow.latency * call.calls,
                                                  .amount = flow.amount.value() * call.calls},
                                                 {name_of(call.op), cause, repeats}));
}

}  // namespace stepsim::sim
