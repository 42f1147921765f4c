#include "workload/nn/experts.hpp"

#include <algorithm>

#include "workload/nn/elementwise.hpp"
#include "workload/nn/exchange.hpp"
#include "workload/nn/linear.hpp"

namespace stepsim::workload {
namespace {

/// The weight that each token gives to each of its experts.
Tensor route(Tape& tape, const Experts& experts, const Tensor& x) {
  const Tensor logits = linear(
      tape, {.name = "mlp.gate", .width = experts.count, .exempt = true, .cut = Cut::nowhere}, x);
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

/// Tokens go to their experts' GPUs and back by all-to-all. GPUs that each hold a part of an expert
/// gather its tokens, and sum its outputs (megatron/core/transformer/moe/token_dispatcher.py).
Tensor crossing(Tape& tape, Tensor x, double choices, bool outward) {
  const Split& split = tape.recipe().split;
  const double sent = choices * split.expert_imbalance * x.width * bytes_of(x.type);
  if (split.expert > 1) {
    const Transfer trade{{CollectiveOp::all_to_all, Axis::expert}, sent};
    x = transferring(tape, x, trade, trade);
  }
  if (split.expert_tensor == 1) return x;
  Transfer gather;
  Transfer sum{{CollectiveOp::all_reduce, Axis::expert_tensor}, sent};
  if (split.sequence) {
    gather = {{CollectiveOp::all_gather, Axis::expert_tensor}, sent * split.expert_tensor};
    sum = {{CollectiveOp::reduce_scatter, Axis::expert_tensor}, gather.bytes};
  }
  return outward ? transferring(tape, x, gather, sum) : transferring(tape, x, sum, gather);
}

Tensor expert_mlp(Tape& tape, double width, Activation activation, const Tensor& tokens) {
  const auto matrix = [](std::string_view name, double columns, std::string_view stands_for) {
    return Linear{.name = name, .width = columns, .stands_for = stands_for, .cut = Cut::nowhere};
  };
  Tensor inner;
  if (tape.fusion().projections) {
    inner = gated_pair(tape, matrix("experts.gate_up_proj", 2 * width, gate_and_up), activation,
                       tokens);
  } else {
    const Tensor gate = linear(tape, matrix("experts.gate_proj", width, "w1"), tokens);
    const Tensor up = linear(tape, matrix("experts.up_proj", width, "w3"), tokens);
    inner = activate_gated(tape, activation, gate, up);
  }
  return linear(tape, matrix("experts.down_proj", tokens.width, "w2"), inner);
}

Tensor routed_experts(Tape& tape, const Experts& experts, Activation activation, Tensor x,
                      const Tensor& weights) {
  const Split& split = tape.recipe().split;
  const bool looped = !tape.fusion().pointwise;
  const double choices = x.rows * experts.per_token;
  const double held = experts.count / split.expert;
  const double arriving =
      choices * split.expert_imbalance * (split.sequence ? split.expert_tensor : 1);
  const double used = std::min(held, arriving);
  const double rows = arriving / used;
  const Tensor mask =
      tape.strided("one_hot", {}, {choices, looped ? experts.count : 1, DType::int64});
  tape.reduce("nonzero", {mask}, {experts.count, 1, DType::int64});
  tape.host_waits();
  const Tensor total = tape.pointwise("zeros_like", {}, x);

  x = crossing(tape, x, choices, true);
  tape.set_loop({.turns = used, .weights = held, .of_experts = true, .grouped = !looped});
  if (looped) {
    tape.reduce("nonzero", {mask.resized(choices, 1)}, {rows, 2, DType::int64});
    tape.host_waits();
  }
  const Tensor tokens = gather(tape, x, {rows, x.width}, looped);
  const Tensor result = expert_mlp(tape, experts.width / split.expert_tensor, activation, tokens);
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
  return crossing(tape, y, choices, false);
}

}  // namespace

Tensor mixture_of_experts(Tape& tape, const Experts& experts, Activation activation,
                          const Tensor& x) {
  tape.call_modules(2);
  tape.workload().experts = static_cast<int>(experts.count);
  const Tensor routed = routed_experts(tape, experts, activation, x, route(tape, experts, x));
  if (experts.shared_width == 0) return routed;

  Tensor shared = gated_mlp(tape, experts.shared_width, activation, false, x);
  if (experts.shared_gate) {
    shared = mul(
        tape,
        sigmoid(tape,
                linear(tape, {.name = "shared_expert_gate", .width = 1, .cut = Cut::nowhere}, x)),
        shared);
  }
  return add(tape, routed, shared);
}

}  // namespace stepsim::workload
