#include "workload/nn/tensor_parallel.hpp"

#include "workload/nn/elementwise.hpp"
#include "workload/nn/exchange.hpp"

namespace stepsim::workload {
namespace {

using enum CollectiveOp;

bool splits_tokens(const Tape& tape) {
  return tape.recipe().split.sequence && tape.role() == LayerRole::block;
}

/// Beside a product that does not need its result, if the framework launches it so.
Transfer alongside(const Tape& tape, CollectiveOp op, Beside product, double bytes) {
  return {{op, Axis::tensor, tape.recipe().split.own_layers ? product : Beside::nothing}, bytes};
}

/// In chunks beside the product that feeds it or that it feeds, if asked to.
Transfer interleaved(const Tape& tape, CollectiveOp op, Beside product, double bytes) {
  const bool overlaps = tape.recipe().split.overlaps;
  return {{op, Axis::tensor, overlaps ? product : Beside::nothing, overlaps}, bytes};
}

/// Transformer Engine and torchao gather what they have already cast.
double gathered_bytes(const Tape& tape, const Shape& whole) {
  return tape.recipe().fp8 ? whole.as(DType::fp8).bytes() : whole.bytes();
}

/// Of the tokens, for the product that follows.
Transfer gather_of(const Tape& tape, const Shape& whole) {
  const auto beside = tape.recipe().split.own_tokens_first ? alongside : interleaved;
  return beside(tape, all_gather, Beside::next, gathered_bytes(tape, whole));
}

Tensor opened(Tape& tape, const Tensor& x) {
  if (!splits_tokens(tape))
    return transferring(tape, x, {}, alongside(tape, all_reduce, Beside::previous, x.bytes()));

  const Tensor whole = x.resized(x.rows * tape.recipe().split.tensor, x.width);
  const Transfer gather = gather_of(tape, whole);
  if (!tape.recipe().split.own_layers) {
    return exchanged(tape, x, whole, gather,
                     interleaved(tape, reduce_scatter, Beside::previous, whole.bytes()));
  }
  transfer(tape, gather);
  return tape.derive(whole, {x}, [&](const Tensor& grad) {
    transfer(tape, alongside(tape, reduce_scatter, Beside::previous, whole.bytes()));
    tape.pass_back(x, grad.resized(x.rows, x.width));
  });
}

}  // namespace

Tensor open_split(Tape& tape, const Tensor& x) {
  auto& [source, result] = tape.latest_opening();
  if (source != x.buffer) {
    source = x.buffer;
    result = opened(tape, autocast_down(tape, x));
  }
  return result;
}

double token_parts(const Tape& tape) {
  return splits_tokens(tape) ? tape.recipe().split.tensor : 1;
}

Tensor gathering_again(Tape& tape, const Tensor& input, const Tensor& output) {
  const Recipe& recipe = tape.recipe();
  if (!splits_tokens(tape) || !recipe.split.own_layers || recipe.peft != PeftMethod::none)
    return output;
  return transferring(tape, output, {},
                      alongside(tape, all_gather, Beside::next, gathered_bytes(tape, input)));
}

Tensor close_split(Tape& tape, const Tensor& partial) {
  if (!splits_tokens(tape))
    return transferring(tape, partial, {{all_reduce, Axis::tensor}, partial.bytes()}, {});
  return exchanged(tape, partial,
                   partial.resized(partial.rows / tape.recipe().split.tensor, partial.width),
                   interleaved(tape, reduce_scatter, Beside::previous, partial.bytes()),
                   gather_of(tape, partial));
}

}  // namespace stepsim::workload
