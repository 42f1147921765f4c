#include "sim/step/step.hpp"

#include <algorithm>

#include "core/names.hpp"
#include "sim/measured/calibration.hpp"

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

}  // namespace

Step::Step(const Job& job, const Parameters& parameters, Folding folding, int micro_batches,
           Schedule& schedule, TraceLog* log)
    : job_(job),
      parameters_(calibrated(job.scenario.cluster, parameters, is_bf16(*job.training().precision))),
      folding_(folding),
      machine_(job.scenario.cluster, parameters_.links),
      schedule_(schedule),
      log_(log),
      classes_(rank_classes(job, machine_, folding)),
      wiring_(schedule_.graph(), machine_, classes_.back().node + 1),
      micro_batches_(micro_batches),
      passes_(passes_of(micro_batches, folding)),
      exchanges_(machine_, job.layout, parameters_),
      stages_(job.layout.stages) {
  ranks_.reserve(classes_.size());
  for (const RankClass& members : classes_)
    ranks_.emplace_back(*this, static_cast<int>(ranks_.size()), members, cost_on(members));
}

const GpuCost& Step::cost_on(const RankClass& members) {
  const Gpu& gpu = job_.scenario.cluster.gpu_at(members.gpus.front());
  const double speed = members.slow ? *job_.scenario.cluster.slow_gpu : 1;
  for (const GpuCost& cost : costs_) {
    if (cost.timer.gpu() == gpu && cost.timer.settings().speed == speed) return cost;
  }
  const Training& training = job_.training();
  const KernelSettings settings{
      .power_limit = job_.scenario.cluster.power_limit.value_or(gpu.power),
      .attention = training.attention.value_or(Attention::eager),
      .tf32 = training.precision != Precision::fp32,
      .bf16 = is_bf16(*training.precision),
      .python_autograd = job_.habits.python_autograd,
      .transformer_engine = job_.uses_transformer_engine(),
      .pads_matrices = job_.habits.pads_vocabulary,
      .ranks = job_.meeting_ranks(),
      .speed = speed};
  return costs_.emplace_back(KernelTimer(gpu, settings, parameters_.compute), job_.workload,
                             exchanges_);
}

int Step::first_rank(int stage) const {
  return static_cast<int>(std::ranges::lower_bound(classes_, stage, {}, &RankClass::stage) -
                          classes_.begin());
}

Group Step::within_stage(int stage, Group group) const {
  const int gpus = job_.layout.stage_gpus();
  const int per_node = *job_.scenario.cluster.gpus_per_node;
  if (gpus >= per_node) return group;
  group.first = stage * gpus % per_node;
  group.end = group.first + gpus;
  return group;
}

Communicator& Step::communicator_of(Group group) {
  for (auto& [known, communicator] : communicators_) {
    if (known == group) return communicator;
  }
  return communicators_.emplace_back(group, Communicator(machine_, group, parameters_.links))
      .second;
}

Step::Channel& Step::channel_of(int stage, Group group) {
  std::vector<Channel>& channels = stages_[stage].channels;
  if (const auto known = std::ranges::find(channels, group, &Channel::group);
      known != channels.end())
    return *known;
  const LaneId lane =
      schedule_.add_lane({stages_.size() > 1 ? first_rank(stage) : no_id,
                          group.stride == job_.layout.tensor ? "NCCL" : "NCCL across groups"});
  return channels.emplace_back(Channel{group, &communicator_of(within_stage(stage, group)), lane});
}

RouteId Step::route_of(int stage, Channel& channel, int index) {
  if (index >= std::ssize(channel.routes)) channel.routes.resize(index + 1, no_id);
  if (channel.routes[index] != no_id) return channel.routes[index];

  const CollectiveRoute& route = channel.communicator->routes()[index];
  const std::span<const Rank> members(ranks_.begin() + first_rank(stage),
                                      ranks_.begin() + first_rank(stage + 1));
  std::vector<Use> uses =
      wiring_.uses_on({members.front().members().node, members.back().members().node}, route.loads);
  for (const Rank& rank : members)
    uses.push_back({rank.sms(), interference(route, rank.timer().gpu(), parameters()) /
                                    route.idle_rate.value()});
  return channel.routes[index] = schedule_.graph().add_route(uses, route.rate_limit.value());
}

TaskId Step::collective(int stage, std::size_t index, const Collective& call, double repeats) {
  std::vector<TaskId>& tasks = stages_[stage].collectives;
  if (index < tasks.size()) return tasks[index];

  const Layout& layout = job_.layout;
  const int apart = call.of_experts ? layout.expert * layout.expert_tensor : layout.tensor;
  Channel& channel = channel_of(stage, {call.group.size, call.group.stride * apart});
  const CollectiveFlow flow = channel.communicator->flow(call.op, call.bytes / call.calls);
  const Cause cause = channel.communicator->routes()[flow.route].cause;
  if (stage == 0) traffic_[cause] += call.bytes * sent_share(call.op, call.group.size) * repeats;
  return tasks.emplace_back(schedule_.add({.lane = channel.lane,
                                           .route = route_of(stage, channel, flow.route),
                                           .delay = flow.latency * call.calls,
                                           .amount = flow.amount.value() * call.calls},
                                          {name_of(call.op), cause, repeats}));
}

}  // namespace stepsim::sim
