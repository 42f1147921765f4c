#include "sim/strategies/sharding.hpp"

#include <algorithm>
#include <numeric>

namespace stepsim::sim {

Sharding::Sharding(Rank& rank, int shards) : rank_(rank) {
  const Layout& layout = rank.job().layout;
  const int holders = layout.expert_replicas();
  const bool over_all = shards > 1 && shards == layout.replicas();
  groups_ = {{{shards, layout.replicas(), false},
              {over_all ? holders : std::gcd(shards, holders), holders, true}}};
}

double Sharding::share_of(const Ranks& ranks, const Cost& cost) const {
  const bool apart = rank_.job().layout.expert > 1 && cost.parameters > 0;
  const double experts = apart ? cost.expert_parameters / cost.parameters : 0;
  return ranks.of_experts ? experts : 1 - experts;
}

double Sharding::shards_of(const Cost& cost) const {
  const auto& [dense, experts] = groups_;
  if (share_of(experts, cost) == 0) return dense.shards;
  return 1 / (share_of(dense, cost) / dense.shards + share_of(experts, cost) / experts.shards);
}

TaskId Sharding::gather(const Cost& cost, Bytes bytes, double calls, TaskId after) {
  for (const Ranks& ranks : groups_) {
    const double share = share_of(ranks, cost);
    after = rank_.collective({{ranks.shards},
                              CollectiveOp::all_gather,
                              bytes * share,
                              std::max(1.0, calls * share),
                              ranks.of_experts},
                             after);
  }
  return after;
}

TaskId Sharding::reduce(const Cost& cost, Bytes bytes, double calls, TaskId after) {
  for (const Ranks& ranks : groups_) {
    const double share = share_of(ranks, cost);
    Collective call{{ranks.shards},
                    CollectiveOp::reduce_scatter,
                    bytes * share,
                    std::max(1.0, calls * share),
                    ranks.of_experts};
    after = rank_.collective(call, after);
    call.group = {ranks.replicas / ranks.shards, ranks.shards};
    call.op = CollectiveOp::all_reduce;
    call.bytes = call.bytes / ranks.shards;
    after = rank_.collective(call, after);
  }
  return after;
}

}  // namespace stepsim::sim
