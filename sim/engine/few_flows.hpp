#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "sim/engine/fair_shares.hpp"
#include "sim/engine/flow.hpp"

namespace stepsim::sim {

/// The flows under way, up to 64 at a time. In a training step the same handful of routes are busy
/// together again and again, so each such mix is solved once and its rates are remembered.
///
/// A flow sits in a seat that is kept for its route. The bits of the seats taken thus name the mix.
class FewFlows {
 public:
  static constexpr int seats = 64;

  void reset(const TaskGraph& graph);

  [[nodiscard]] Instant next_end() const { return next_end_; }

  /// False if all seats are taken.
  bool start(TaskId task, RouteId route, double amount) {
    Seats vacant = seats_of_route_[route] & ~taken_;
    if (vacant == 0) vacant = keep_seat_for(route);
    if (vacant == 0) return false;
    taken_ |= vacant & -vacant;
    flows_[std::countr_zero(vacant)] = {.task = task, .amount = amount};
    changed_ = true;
    return true;
  }

  /// Calls `ended` with the task of each flow that is done by `now`.
  template <class Ended>
  void end_due(Instant now, const Ended& ended) {
    for (Seats rest = taken_; rest != 0; rest &= rest - 1) {
      const Flow& flow = flows_[std::countr_zero(rest)];
      if (flow.end > now) continue;
      taken_ ^= rest & -rest;
      ended(flow.task);
    }
    changed_ = true;
  }

  void update_rates(Instant now) {
    if (!changed_) return;
    changed_ = false;
    Instant next_end = never;
    if (taken_ != 0) {
      const double* rate = rates();
      for (Seats rest = taken_; rest != 0; rest &= rest - 1) {
        Flow& flow = flows_[std::countr_zero(rest)];
        flow.set_rate(*rate++, now);
        next_end = std::min(next_end, flow.end);
      }
    }
    next_end_ = next_end;
  }

 private:
  using Seats = std::uint64_t;  ///< A bit for each.
  struct Mix {
    Seats taken = 0;  ///< None in an empty slot.
    std::size_t first_rate = 0;
  };
  static constexpr int slot_bits = 10;
  static constexpr std::size_t slots = 1 << slot_bits;

  /// The slot that has the present mix, or else the empty one in which it belongs.
  Mix& slot() {
    std::size_t index = (taken_ * 0x9e3779b97f4a7c15) >> (64 - slot_bits);  // Fibonacci hashing.
    while (mixes_[index].taken != taken_ && mixes_[index].taken != 0) index = (index + 1) % slots;
    return mixes_[index];
  }

  /// One for each seat taken.
  const double* rates() {
    const Mix& mix = slot();
    return mix.taken == taken_ ? &rates_[mix.first_rate] : solve_and_remember();
  }

  const double* solve_and_remember();
  /// Returns the seat's bit, or zero if all are taken.
  Seats keep_seat_for(RouteId route);
  /// Tells `shares_` of the flows that came and went since it was last told.
  void update_shares();
  void forget_mixes();

  std::array<Flow, seats> flows_;
  std::array<RouteId, seats> route_of_seat_{};
  std::vector<Seats> seats_of_route_;
  Seats kept_ = 0;
  Seats taken_ = 0;
  bool changed_ = false;
  Instant next_end_ = never;

  FairShares shares_;
  Seats sharing_ = 0;
  std::vector<Mix> mixes_;  ///< A hash table with linear probing, at most half full.
  std::size_t mix_count_ = 0;
  std::vector<double> rates_;
};

}  // namespace stepsim::sim
