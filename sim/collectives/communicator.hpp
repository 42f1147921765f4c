#pragma once

#include <span>
#include <vector>

#include "core/link_parameters.hpp"
#include "core/result.hpp"
#include "core/scenario.hpp"
#include "topology/machine.hpp"

namespace stepsim::sim {

/// Ranks that talk: `size` of them, `stride` apart. The cluster's ranks fall into such groups, and
/// all groups run the same collective at the same time.
struct Group {
  int size = 1;
  int stride = 1;
};

/// How one algorithm loads the links of a node, all groups together.
struct CollectiveRoute {
  std::vector<topology::Load> loads;
  BytesPerSecond rate_limit;  ///< What its channels, sockets or protocol allow on idle links.
  int sms = 0;                ///< Taken from compute on each GPU while it runs.
  Cause cause = Cause::pcie;  ///< Of what limits it on an idle machine.
};

/// A collective as one flow: `latency`, then `amount` along a route.
struct CollectiveFlow {
  Seconds latency;
  Bytes amount;
  int route = 0;
};

/// An NCCL communicator: its rings and trees over the machine, and its choice among them.
class Communicator {
 public:
  Communicator(const topology::Machine& machine, Group group, const LinkParameters& parameters);

  /// `bytes` is the whole buffer, as in nccl-tests. The group has at least two ranks.
  /// May append to `routes()`; earlier indices stay valid.
  [[nodiscard]] CollectiveFlow flow(CollectiveOp op, Bytes bytes);

  [[nodiscard]] std::span<const CollectiveRoute> routes() const;
};

/// `stepsim collective`.
[[nodiscard]] CollectiveResult simulate_collective(const CollectiveScenario& scenario,
                                                   const LinkParameters& parameters);

}  // namespace stepsim::sim
