// Rank 0 decides everything. The others connect to it, and carry out its orders until it hangs up.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "calibrate/nodes/connection.hpp"
#include "calibrate/nodes/launch.hpp"
#include "calibrate/nodes/station.hpp"
#include "calibrate/stopwatch.hpp"
#include "calibrate/sweep/bench.hpp"

namespace stepsim::calibrate {

/// What a rank brings to the rendezvous.
struct Member {
  Launch launch;
  std::string host_name;
  bool sees_gpus = false;
  Seconds patience;  ///< With ranks that are late.
  Waiting waiting;
};

/// The real machine, as rank 0 sees it.
class Nodes : public Bench {
 public:
  /// Waits for the other ranks, and notes in `profile` those that do not come. A host with GPUs
  /// keeps only its first rank, which drives them all.
  Nodes(Station& own, const Member& member, Profile& profile);

  [[nodiscard]] int nodes() const override { return static_cast<int>(others_.size()) + 1; }
  [[nodiscard]] std::vector<Message> ask(const std::vector<Order>& orders, Seconds limit) override;
  [[nodiscard]] Seconds now() const override { return clock_.elapsed(); }

 private:
  template <class Talk>
  Message with(int node, Talk talk);

  Station& own_;
  std::vector<std::optional<Connection>> others_;  ///< From node 1; empty once it is gone.
  Stopwatch clock_;
};

/// The whole life of a rank other than 0. Throws InputError if rank 0 cannot be reached.
void follow(Station& own, const Member& member);

}  // namespace stepsim::calibrate
