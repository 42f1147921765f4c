#include "sim/collectives/communicator.hpp"

#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <limits>
#include <tuple>

#include "core/names.hpp"
#include "sim/collectives/candidates.hpp"
#include "sim/collectives/rings.hpp"
#include "sim/collectives/routes.hpp"
#include "sim/measured/curves.hpp"

namespace stepsim::sim {
namespace {

/// A candidate on its route: the transfer takes `pace` a byte, and filling `fill` a root of bytes.
struct Curve {
  int route = 0;
  double amount_per_byte = 0;
  Seconds latency;
  Seconds fill;
  double most_fill = 0;
  Seconds pace;
};

}  // namespace

double sent_share(CollectiveOp op, int ranks) {
  if (op == CollectiveOp::broadcast || op == CollectiveOp::send_recv) return 1;
  return (op == CollectiveOp::all_reduce ? 2 : 1) * (1 - 1.0 / ranks);
}

double interference(const CollectiveRoute& route, const Gpu& gpu,
                    const ComputeParameters& parameters) {
  const double taken = parameters.nccl_interference * route.sms / gpu.sms;
  return taken / (1 + 2 * taken);  // So that even two at once leave compute some of the GPU.
}

struct Communicator::State {
  State(const topology::Machine& its_machine, Group its_group, const LinkParameters& its_parameters)
      : machine(its_machine),
        parameters(its_parameters),
        group(its_group),
        locals(local_groups(machine, group)) {
    route_of.fill(-1);
  }

  int route_for(Algorithm algorithm) {
    int& index = route_of[static_cast<std::size_t>(algorithm)];
    if (index < 0) {
      index = static_cast<int>(routes.size());
      routes.push_back(route(algorithm, machine, locals, group, parameters));
    }
    return index;
  }

  std::vector<Curve> curves_for(CollectiveOp op) {
    const LocalGroup& slowest = *std::ranges::max_element(locals, {}, [](const LocalGroup& each) {
      return std::tuple{each.nodes, -each.nvlink_hops, -each.size()};
    });
    const std::vector<Candidate> all =
        candidates(op, group.size, slowest, machine.cluster(), parameters);
    if (machine.cluster().measured)
      corrections[static_cast<std::size_t>(op)] = {machine.cluster(), slowest, op, parameters};
    std::vector<Curve> result;
    result.reserve(all.size());
    for (const Candidate& each : all) {
      const int index = route_for(each.algorithm);
      const BytesPerSecond rate = routes[index].idle_rate;
      const Seconds pace = Bytes{each.wire_bytes} / std::min(each.efficiency * rate, each.ceiling);
      const Seconds fill{each.fill * std::sqrt(each.latency.value() * pace.value())};
      // What a protocol wastes is counted as more bytes, so that all protocols share one route.
      result.push_back(
          {index, pace.value() * rate.value(), each.latency, fill, each.most_fill, pace});
    }
    return result;
  }

  const topology::Machine& machine;
  LinkParameters parameters;
  Group group;
  std::vector<LocalGroup> locals;

  // Made when first asked for.
  std::vector<CollectiveRoute> routes;
  std::array<int, algorithm_count> route_of{};
  std::array<std::vector<Curve>, names<CollectiveOp>.size()> curves;
  std::array<CurveCorrection, names<CollectiveOp>.size()> corrections;
};

Communicator::Communicator(const topology::Machine& machine, Group group,
                           const LinkParameters& parameters)
    : state_(std::make_unique<State>(machine, group, parameters)) {}

Communicator::Communicator(Communicator&&) noexcept = default;
Communicator& Communicator::operator=(Communicator&&) noexcept = default;
Communicator::~Communicator() = default;

CollectiveFlow Communicator::flow(CollectiveOp op, Bytes bytes) {
  assert(state_->group.size >= 2 && !state_->locals.empty());
  std::vector<Curve>& curves = state_->curves[static_cast<std::size_t>(op)];
  if (curves.empty()) curves = state_->curves_for(op);

  const double root = std::sqrt(bytes.value());
  CollectiveFlow best;
  Seconds least{std::numeric_limits<double>::infinity()};
  for (const Curve& curve : curves) {
    const Seconds transfer = curve.pace * bytes.value();
    const Seconds latency = curve.latency + std::min(curve.fill * root, curve.most_fill * transfer);
    if (const Seconds time = latency + transfer; time < least) {
      least = time;
      best = {latency, curve.amount_per_byte * bytes, curve.route};
    }
  }
  const double factor = state_->corrections[static_cast<std::size_t>(op)].at(bytes, least);
  return {factor * best.latency, factor * best.amount, best.route};
}

std::span<const CollectiveRoute> Communicator::routes() const { return state_->routes; }

Seconds Communicator::idle_time(const CollectiveFlow& flow) const {
  return flow.latency + flow.amount / state_->routes[flow.route].idle_rate;
}

}  // namespace stepsim::sim
