#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "core/parameters.hpp"
#include "sim/collectives/communicator.hpp"
#include "sim/collectives/routes.hpp"
#include "sim/job/layout.hpp"
#include "sim/kernels/kernel_timer.hpp"

namespace stepsim::sim {

/// What exchanges cost a GPU, by the link that limits them.
struct Exchanged {
  ByCause<Seconds> exposed;
  ByCause<Bytes> sent;
  Exchanges by_degree;                                          ///< The same time as `exposed`.
  std::array<std::array<Bytes, algorithm_count>, 4> amounts{};  ///< Of flows, by axis and route.
};

/// Times the collectives inside layers. The GPUs that split a layer run in lockstep, so each is one
/// more kernel of the stream, as long as it takes on links that only its like are using. Beside a
/// product it costs what is left of it, and the SMs that it takes.
///
/// It leaves out that gradients or a pipeline's messages may be on the same links at the time.
class ExchangeTimer {
 public:
  /// All three outlive it.
  ExchangeTimer(const topology::Machine& machine, const Layout& layout,
                const Parameters& parameters);

  /// As KernelTimer::run. Adds `times` as much to `total`.
  [[nodiscard]] Run run(const KernelTimer& timer, std::span<const workload::Operator> operators,
                        int module_calls, Phase phase, double times, Exchanged& total);

  /// The bytes that `total` puts on each link of a node.
  [[nodiscard]] std::vector<topology::Load> loads_of(const Exchanged& total) const;

 private:
  [[nodiscard]] Group group_of(workload::Axis axis) const;

  const topology::Machine& machine_;
  const Layout& layout_;
  const Parameters& parameters_;
  std::array<std::optional<Communicator>, 4> communicators_;  ///< By axis.
};

}  // namespace stepsim::sim
