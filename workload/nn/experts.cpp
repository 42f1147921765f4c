#include "workload/nn/experts.hpp"

#include <algorithm>

#include "workload/nn/elementwise.hpp"
#include "workload/nn/linear.hpp"

namespace stepsim::workload {
namespace {

/// The weight that each token gives to each of its experts.
Tensor route(Tape& tape, const Experts& experts, const Tensor& x) {
  const Tensor logits =
      linear(tape, {.name = "mlp.gate", .width = experts.count, .exempt = true}, x);
  const Tensor precise = cast(tape, logits, DType::fp32);
  const Tensor scores =
      experts.group_routing ? sigmoid(tape, precise) : softmax(tape, precise, precise.type);
  if (experts.group_routing) {
    tape.run({.name = "topk", .kind = OperatorKind::reduction, .count = 8}, {scores}, scores);
  }
  const Tensor best = tape.reduce("topk", {scores}, scores.with_width(experts.per_token));
  const Tensor chosen = tape.also_writes(best.as(DType::int64));
  const Tensor weights = tape.derive(best, {scores}, [&](const Tensor& grad) {
    tape.pass_back(scores, tape.strided("scatter", {grad, chosen}, scores));
  });
  return mul(tape, weights, mean_of_rows(tape, weights));
}

/// `x[rows]`. In a loop, each turn's backward makes a whole zeroed tensor and adds it to the rest.
Tensor gather(Tape& tape, const Tensor& x, const Shape& part, bool looped) {
  const Tensor rows = x.resized(part.rows, part.width);
  return tape.derive(tape.strided("index", {rows}, rows), {x}, [&](const Tensor& grad) {
    if (!looped) {
      tape.pass_back(x, tape.strided("index_add", {grad}, rows));
      return;
    }
    const Tensor zeros = tape.pointwise("new_zeros", {}, x);
    tape.strided("_index_put_impl_", {grad}, rows);
    tape.in_place();
    tape.pass_back(x, tape.pointwise("add", {zeros, tape.constant(x)}, x));
  });
}

Tensor routed_experts(Tape& tape, const Experts& experts, Activation activation, const Tensor& x,
                      const Tensor& weights) {
  const bool looped = !tape.fusion().pointwise;
  const double choices = x.rows * experts.per_token;
  const double used = std::min(experts.count, choices);
  const double rows = choices / used;
  const Tensor mask =
      tape.strided("one_hot", {}, {choices, looped ? experts.count : 1, DType::int64});
  tape.reduce("nonzero", {mask}, {experts.count, 1, DType::int64});
  tape.host_waits();
  const Tensor total = tape.pointwise("zeros_like", {}, x);

  tape.set_loop({.turns = used, .weights = experts.count, .grouped = !looped});
  if (looped) {
    tape.reduce("nonzero", {mask.resized(choices, 1)}, {rows, 2, DType::int64});
    tape.host_waits();
  }
  const Tensor tokens = gather(tape, x, {rows, x.width}, looped);
  const Tensor gate = linear(tape, {"experts.gate_proj", experts.width, false, "w1"}, tokens);
  const Tensor up = linear(tape, {"experts.up_proj", experts.width, false, "w3"}, tokens);
  const Tensor result = linear(tape, {"experts.down_proj", x.width, false, "w2"},
                               activate_gated(tape, activation, gate, up));
  const Tensor share = gather(tape, cast(tape, weights, result.type), {rows, 1}, looped);
  const Tensor weighted = cast(tape, mul(tape, result, share), x.type);
  tape.strided("index_add_", {weighted, total.resized(rows, x.width)}, weighted);
  tape.in_place();
  const Tensor y = tape.derive(total, {weighted}, [&](const Tensor& grad) {
    // It saves its source, but only for the shape.
    const Tensor source = looped ? weighted.resized(0, 0) : Tensor{};
    tape.pass_back(weighted,
                   tape.strided("index_select", {grad.resized(rows, x.width), source}, weighted));
  });
  tape.set_loop({});
  return y;
}

}  // namespace

Tensor mixture_of_experts(Tape& tape, const Experts& experts, Activation activation,
                          const Tensor& x) {
  tape.call_modules(2);
  const Tensor routed = routed_experts(tape, experts, activation, x, route(tape, experts, x));
  if (experts.shared_width == 0) return routed;

  Tensor shared = gated_mlp(tape, experts.shared_width, activation, false, x);
  if (experts.shared_gate) {
    shared = mul(tape, sigmoid(tape, linear(tape, {"shared_expert_gate", 1}, x)), shared);
  }
  return add(tape, routed, shared);
}

}  // namespace stepsim::workload
