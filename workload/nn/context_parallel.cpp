#include "workload/nn/context_parallel.hpp"

#include "workload/nn/elementwise.hpp"
#include "workload/nn/exchange.hpp"

namespace stepsim::workload {
namespace {

/// The parts are put in order before they are sent.
Tensor traded(Tape& tape, const Tensor& x, double more_tokens) {
  const Transfer trade{{CollectiveOp::all_to_all, Axis::context}, x.bytes()};
  return exchanged(tape, copy(tape, copy_in_backward(tape, x)),
                   {x.rows * more_tokens, x.width / more_tokens, x.type}, trade, trade);
}

}  // namespace

Tensor to_all_tokens(Tape& tape, const Tensor& x) {
  return traded(tape, x, tape.recipe().split.context);
}

Tensor to_all_heads(Tape& tape, const Tensor& x) {
  return traded(tape, x, 1.0 / tape.recipe().split.context);
}

Tensor gather_tokens(Tape& tape, const Tensor& x) {
  const Shape whole{x.rows * tape.recipe().split.context, x.width, x.type};
  return exchanged(tape, x, whole, {{CollectiveOp::all_gather, Axis::context}, whole.bytes()},
                   {{CollectiveOp::reduce_scatter, Axis::context}, whole.bytes()});
}

void pass_around_ring(Tape& tape, double bytes) {
  transfer(tape, {{CollectiveOp::send_recv, Axis::context, Beside::next, true},
                  bytes,
                  tape.recipe().split.context - 1.0});
}

void merge_turns(Tape& tape, const Tensor& part) {
  const Tensor sum = tape.constant(part.as(DType::fp32));
  tape.run({.name = "merge", .count = tape.recipe().split.context - 1.0}, {part, sum}, sum);
  tape.in_place();
}

}  // namespace stepsim::workload
