#include "sim/engine/few_flows.hpp"

namespace stepsim::sim {

void FewFlows::reset(const TaskGraph& graph) {
  seats_of_route_.assign(graph.routes().size(), 0);
  kept_ = taken_ = sharing_ = 0;
  changed_ = false;
  next_end_ = never;
  shares_.reset(graph);
  forget_mixes();
}

const double* FewFlows::solve_and_remember() {
  update_shares();
  shares_.solve();

  if (mix_count_ == slots / 2) forget_mixes();
  ++mix_count_;
  const Mix& mix = slot() = {.taken = taken_, .first_rate = rates_.size()};
  for (Seats rest = taken_; rest != 0; rest &= rest - 1) {
    rates_.push_back(shares_.rate(route_of_seat_[std::countr_zero(rest)]));
  }
  return &rates_[mix.first_rate];
}

FewFlows::Seats FewFlows::keep_seat_for(RouteId route) {
  if (~taken_ == 0) return 0;
  if (~kept_ == 0) {
    // The vacant seats go to other routes, so the same bits will name other mixes.
    update_shares();
    forget_mixes();
    for (const RouteId kept_for : route_of_seat_) seats_of_route_[kept_for] &= taken_;
    kept_ = taken_;
  }
  const int seat = std::countr_one(kept_);
  const Seats bit = Seats{1} << seat;
  route_of_seat_[seat] = route;
  seats_of_route_[route] |= bit;
  kept_ |= bit;
  return bit;
}

void FewFlows::update_shares() {
  for (Seats rest = sharing_ ^ taken_; rest != 0; rest &= rest - 1) {
    const int seat = std::countr_zero(rest);
    shares_.add_flows(route_of_seat_[seat], (taken_ >> seat & 1) != 0 ? 1 : -1);
  }
  sharing_ = taken_;
}

void FewFlows::forget_mixes() {
  mixes_.assign(slots, {});
  mix_count_ = 0;
  rates_.clear();
}

}  // namespace stepsim::sim
