#pragma once

#include <limits>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "core/compute_parameters.hpp"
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
  /// The GPUs of a node in which such groups begin, where a pipeline's stage has only those.
  int first = 0;
  int end = std::numeric_limits<int>::max();

  bool operator==(const Group&) const = default;
};

/// The share of the buffer that each of `ranks` sends.
[[nodiscard]] double sent_share(CollectiveOp op, int ranks);

/// How one algorithm loads the links of a node, all groups together.
struct CollectiveRoute {
  std::vector<topology::Load> loads;
  BytesPerSecond rate_limit;  ///< What its channels, sockets or protocol allow on idle links.
  int sms = 0;                ///< Taken from compute on each GPU while it runs.
  Cause cause = Cause::pcie;  ///< Of what limits it on an idle machine.
  BytesPerSecond idle_rate;   ///< The least of `rate_limit` and what each load allows.
  std::string_view algorithm;
};

/// The share of a GPU that kernels lose to a collective beside them.
[[nodiscard]] double interference(const CollectiveRoute& route, const Gpu& gpu,
                                  const ComputeParameters& parameters);

/// A collective as one flow: `latency`, then `amount` along a route.
struct CollectiveFlow {
  Seconds latency;
  Bytes amount;
  int route = 0;
};

/// An NCCL communicator: its rings and trees over the machine, and its choice among them.
///
/// Each algorithm with each protocol is a candidate, and the one that is quickest on an idle
/// machine wins:
///
///     time = latency of its hops + filling its pipeline + bytes on the wire / idle rate
///
/// NCCL chooses by a cruder model of its own, and can choose worse. Ranks are taken to arrive
/// together.
class Communicator {
 public:
  /// `machine` outlives the communicator.
  Communicator(const topology::Machine& machine, Group group, const LinkParameters& parameters);
  Communicator(Communicator&&) noexcept;
  Communicator& operator=(Communicator&&) noexcept;
  ~Communicator();

  /// `bytes` is the whole buffer, as in nccl-tests. The group has at least two ranks.
  /// May append to `routes()`; earlier indices stay valid.
  [[nodiscard]] CollectiveFlow flow(CollectiveOp op, Bytes bytes);

  [[nodiscard]] std::span<const CollectiveRoute> routes() const;

  /// How long `flow` takes with the machine to itself.
  [[nodiscard]] Seconds idle_time(const CollectiveFlow& flow) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// `stepsim collective`.
[[nodiscard]] CollectiveResult simulate_collective(const CollectiveScenario& scenario,
                                                   const LinkParameters& parameters);

}  // namespace stepsim::sim
