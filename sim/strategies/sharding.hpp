#pragma once

#include "sim/step/rank.hpp"

namespace stepsim::sim {

/// Weights or their state, in shards over some of the ranks that hold them. Under expert
/// parallelism fewer ranks hold each expert, so experts have groups and collectives of their own.
class Sharding {
 public:
  Sharding(Rank& rank, int shards);

  /// How many times more `cost` holds than one rank's shard of it.
  [[nodiscard]] double shards_of(const Cost& cost) const;

  /// `bytes` are the whole of `cost`'s weights or gradients, and go in `calls` equal parts.
  TaskId gather(const Cost& cost, Bytes bytes, double calls, TaskId after);
  /// Leaves each rank the sum of its shard over all replicas.
  TaskId reduce(const Cost& cost, Bytes bytes, double calls, TaskId after);

 private:
  struct Ranks {
    int shards;
    int replicas;
    bool of_experts;
  };

  [[nodiscard]] double share_of(const Ranks& ranks, const Cost& cost) const;

  Rank& rank_;
  std::array<Ranks, 2> groups_;
};

}  // namespace stepsim::sim
