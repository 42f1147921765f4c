#pragma once

#include <cstdint>
#include <vector>

#include "sim/engine/fair_shares.hpp"
#include "sim/engine/flow.hpp"

namespace stepsim::sim {

/// The flows under way in a graph of few routes, such as a training step. There the same handful of
/// routes are busy together again and again, so each such mix is solved once and remembered.
class FewFlows {
 public:
  /// A mix is named by a byte for each of its flows.
  static constexpr std::size_t most_routes = 255;

  void reset(const TaskGraph& graph);

  [[nodiscard]] Seconds next_end() const { return next_end_; }

  void start(TaskId task, RouteId route, double amount) {
    std::size_t place = count_++;
    for (; place > 0 && flows_[place - 1].route > route; --place) flows_[place] = flows_[place - 1];
    flows_[place] = {.task = task, .route = route, .left = amount};
    shares_.add_flows(route, 1);
    changed_ = true;
  }

  /// Calls `ended` with the task of each flow that is done by `now`.
  template <class Ended>
  void end_due(Seconds now, const Ended& ended) {
    Flow* kept = flows_.data();
    for (const Flow& flow : under_way()) {
      if (flow.end > now) {
        if (kept != &flow) *kept = flow;
        ++kept;
      } else {
        shares_.add_flows(flow.route, -1);
        ended(flow.task);
      }
    }
    count_ = kept - flows_.data();
    changed_ = true;
  }

  void update_rates(Seconds now) {
    if (!changed_) return;
    changed_ = false;
    Seconds next_end = never;
    if (count_ > 0) {
      const double* rate = rates();
      for (Flow& flow : under_way()) {
        flow.set_rate(*rate++, now);
        next_end = std::min(next_end, flow.end);
      }
    }
    next_end_ = next_end;
  }

 private:
  using Mix = std::uint64_t;
  struct Memory {
    Mix mix = 0;  ///< Zero in an empty slot.
    std::size_t first_rate = 0;
  };
  static constexpr int slot_bits = 10;
  static constexpr std::size_t slots = 1 << slot_bits;

  std::span<Flow> under_way() { return {flows_.data(), count_}; }

  /// One for each flow under way.
  const double* rates() {
    if (count_ > sizeof(Mix)) return solve();
    Mix mix = 0;
    for (const Flow& flow : under_way()) mix = (mix << 8) + flow.route + 1;
    std::size_t slot = (mix * 0x9e3779b97f4a7c15) >> (64 - slot_bits);  // Fibonacci hashing.
    for (; memories_[slot].mix != mix; slot = (slot + 1) % slots) {
      if (memories_[slot].mix == 0) return solve_and_remember(mix, memories_[slot]);
    }
    return &remembered_rates_[memories_[slot].first_rate];
  }

  const double* solve();
  const double* solve_and_remember(Mix mix, Memory& memory);

  FairShares shares_;
  std::vector<Flow> flows_;  ///< The first `count_` are under way, in order of route.
  std::size_t count_ = 0;
  bool changed_ = false;
  Seconds next_end_ = never;

  std::vector<Memory> memories_;  ///< A hash table with linear probing, at most half full.
  std::size_t remembered_ = 0;
  std::vector<double> remembered_rates_;
  std::vector<double> solved_rates_;
};

}  // namespace stepsim::sim
