#include "sim/kernels/exchange_timer.hpp"

#include <algorithm>
#include <utility>

namespace stepsim::sim {
namespace {

using workload::Axis;
using workload::Beside;
using workload::Operator;
using workload::OperatorKind;

/// The product or attention that the exchange at `place` runs beside, or null.
const Operator* neighbour(std::span<const Operator> operators, std::ptrdiff_t place) {
  const Beside beside = operators[place].exchange.beside;
  if (beside == Beside::nothing) return nullptr;
  const int step = beside == Beside::next ? 1 : -1;
  for (place += step; place >= 0 && place < std::ssize(operators); place += step) {
    const Operator& op = operators[place];
    if (op.kind == OperatorKind::gemm || op.kind == OperatorKind::attention) return &op;
  }
  return nullptr;
}

Seconds& part_of(Exchanges& exchanges, Axis axis) {
  if (axis == Axis::context) return exchanges.context;
  return axis == Axis::expert ? exchanges.expert : exchanges.tensor;
}

}  // namespace

ExchangeTimer::ExchangeTimer(const topology::Machine& machine, const Layout& layout,
                             const Parameters& parameters)
    : machine_(machine), layout_(layout), parameters_(parameters) {}

Group ExchangeTimer::group_of(Axis axis) const {
  switch (axis) {
    case Axis::tensor:
      return {layout_.tensor};
    case Axis::context:
      return {layout_.context, layout_.tensor};
    case Axis::expert:
      return {layout_.expert, layout_.expert_tensor};
    case Axis::expert_tensor:
      return {layout_.expert_tensor};
  }
  return {};
}

Run ExchangeTimer::run(const KernelTimer& timer, std::span<const Operator> operators,
                       int module_calls, Phase phase, double times, Exchanged& total) {
  Run all;
  std::ptrdiff_t begin = 0;
  for (std::ptrdiff_t place = 0; place < std::ssize(operators); ++place) {
    const Operator& op = operators[place];
    if (op.kind != OperatorKind::exchange) continue;
    if (place > begin)
      all +=
          timer.run(operators.subspan(begin, place - begin), std::exchange(module_calls, 0), phase);
    begin = place + 1;

    const Group group = group_of(op.exchange.axis);
    std::optional<Communicator>& communicator =
        communicators_.at(static_cast<std::size_t>(op.exchange.axis));
    if (!communicator) communicator.emplace(machine_, group, parameters_.links);
    const CollectiveFlow flow = communicator->flow(op.exchange.op, Bytes{op.m});
    const CollectiveRoute& route = communicator->routes()[flow.route];
    Seconds exposed = op.count * communicator->idle_time(flow);
    if (const Operator* other = neighbour(operators, place)) {
      const double turns = op.exchange.in_turns ? 1 - 1.0 / group.size : 1;
      const Seconds both = turns * std::min(exposed, other->count * timer.duration(*other, phase));
      exposed -= both * (1 - interference(route, timer.gpu(), parameters_.compute));
    }

    const Seconds launch = timer.python(op.count * parameters_.compute.collective_launch).host;
    Run call = Run::kernel(launch, exposed);
    call.exchange = exposed;
    all += call;
    total.amounts[static_cast<std::size_t>(op.exchange.axis)][flow.route] +=
        times * op.count * flow.amount;
    total.exposed[route.cause] += times * exposed;
    part_of(total.by_degree, op.exchange.axis) += times * exposed;
    total.sent[route.cause] +=
        Bytes{times * op.count * op.m * sent_share(op.exchange.op, group.size)};
  }
  return all += timer.run(operators.subspan(begin), module_calls, phase);
}

std::vector<topology::Load> ExchangeTimer::loads_of(const Exchanged& total) const {
  topology::Traffic traffic(machine_.links().size());
  for (std::size_t axis = 0; axis < communicators_.size(); ++axis) {
    const std::optional<Communicator>& communicator = communicators_[axis];
    for (std::size_t index = 0; communicator && index < communicator->routes().size(); ++index) {
      for (const topology::Load& load : communicator->routes()[index].loads)
        traffic.add(load.link, load.weight * total.amounts[axis][index].value());
    }
  }
  return traffic.loads();
}

}  // namespace stepsim::sim
