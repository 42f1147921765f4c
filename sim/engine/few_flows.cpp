#include "sim/engine/few_flows.hpp"

namespace stepsim::sim {

void FewFlows::reset(const TaskGraph& graph) {
  shares_.reset(graph);
  count_ = 0;
  changed_ = false;
  next_end_ = never;
  if (flows_.size() < graph.tasks().size()) flows_.resize(graph.tasks().size());
  memories_.assign(slots, {});
  remembered_ = 0;
  remembered_rates_.clear();
}

const double* FewFlows::solve() {
  shares_.solve();
  solved_rates_.clear();
  for (const Flow& flow : under_way()) solved_rates_.push_back(shares_.rate(flow.route));
  return solved_rates_.data();
}

const double* FewFlows::solve_and_remember(Mix mix, Memory& memory) {
  const double* rates = solve();
  if (remembered_ < slots / 2) {
    ++remembered_;
    memory = {.mix = mix, .first_rate = remembered_rates_.size()};
    remembered_rates_.insert(remembered_rates_.end(), rates, rates + count_);
  }
  return rates;
}

}  // namespace stepsim::sim
