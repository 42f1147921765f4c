#include "workload/nn/linear.hpp"

#include "workload/nn/elementwise.hpp"
#include "workload/nn/product.hpp"
#include "workload/nn/tensor_parallel.hpp"

namespace stepsim::workload {
namespace {

Tensor base_layer(Tape& tape, const Linear& module, bool quantized, const Tensor& x) {
  const Recipe& recipe = tape.recipe();
  Tensor weight;
  if (quantized) {
    weight =
        tape.quantized_weight(module.width, x.width, stored_bytes(recipe.quantization, x.width));
  } else {
    weight =
        module.tied ? tape.tied_weight(module.width, x.width) : tape.weight(module.width, x.width);
  }
  const Tensor bias = module.bias ? tape.weight(1, module.width) : Tensor{};
  if (quantized) return quantized_product(tape, x, weight, bias);
  const double parts = module.cut == Cut::nowhere ? 1 : token_parts(tape);
  const bool by_rows = module.cut == Cut::rows;
  if (recipe.fp8 && !module.exempt && tape.role() == LayerRole::block)
    return fp8_product(tape, x, weight, bias, parts, by_rows);
  return product(tape, x, weight, bias, recipe.split.own_tokens_first ? parts : 1, by_rows);
}

/// `result + lora_B(low_rank) * scaling`, in the type of `result`.
Tensor add_adapter(Tape& tape, const Tensor& result, const Tensor& low_rank) {
  tape.begin_module("lora_B");
  const Tensor update = product(tape, low_rank, tape.adapter_weight(result.width, low_rank.width));
  return cast(tape, add(tape, result, scale(tape, update)), result.type);
}

Tensor look_up(Tape& tape, const Tensor& table, double lookups) {
  const Tensor rows = table.resized(lookups, table.width);
  const Tensor y =
      tape.strided("embedding", {tape.constant({lookups, 1, DType::int64}), rows}, rows);
  return tape.derive(y, {table}, [&](const Tensor& grad) {
    const Tensor dense = tape.pointwise("embedding_dense_backward", {}, table);
    // Past this many indices CUDA sorts them and sums by segment, in a dozen small kernels.
    constexpr double unsorted_limit = 3072;
    if (lookups > unsorted_limit) {
      tape.run(
          {.name = "radix_sort", .kind = OperatorKind::reduction, .dispatched = false, .count = 12},
          {}, {lookups, 1, DType::int64});
    }
    tape.reduce("embedding_backward_feature", {grad}, rows);
    tape.in_place();
    tape.launched_by_library();
    tape.pass_back(table, dense);
  });
}

/// `module` has the width of this GPU's part.
Tensor local_linear(Tape& tape, const Linear& module, const Tensor& x) {
  const Recipe& recipe = tape.recipe();
  const bool quantized = recipe.quantization != Quantization::none && !module.exempt;
  tape.count_model_flops(2 * x.elements() * module.width);
  Tensor result = base_layer(tape, module, quantized, x);
  if (module.cut == Cut::columns) result = gathering_again(tape, x, result);
  if (tape.frozen() || !tape.lora_targets().picks(module.name, module.stands_for, !module.exempt)) {
    return result;
  }

  tape.call_modules(2);  // peft's wrapper and its dropout.
  tape.begin_module("lora_A");
  // peft casts the input to the adapter's type even where autocast will cast it back.
  const bool casts = !recipe.autocast || !(quantized || tape.fusion().compiled);
  const Tensor input = casts ? cast(tape, x, recipe.adapters) : x;
  return add_adapter(tape, result,
                     product(tape, input, tape.adapter_weight(recipe.lora_rank, x.width)));
}

}  // namespace

Tensor linear(Tape& tape, const Linear& module, const Tensor& x) {
  tape.begin_module(module.name);
  const double parts = module.cut == Cut::vocabulary ? tape.recipe().split.tensor : tape.parts();
  if (parts == 1 || module.cut == Cut::nowhere) return local_linear(tape, module, x);
  if (module.cut == Cut::rows) return close_split(tape, local_linear(tape, module, x));
  Linear part = module;
  part.width /= parts;
  return local_linear(tape, part, open_split(tape, x));
}

Tensor closing_linear(Tape& tape, Linear module, const Tensor& x) {
  module.cut = Cut::rows;
  return linear(tape, module, x);
}

Tensor gated_pair(Tape& tape, const Linear& both, Activation activation, const Tensor& x) {
  const Tensor y = linear(tape, both, x);
  if (!tape.fusion().projections || !tape.fusion().pointwise) {
    const auto halves = split(tape, y, {y.width / 2, y.width / 2});
    return activate_gated(tape, activation, halves[0], halves[1]);
  }

  // One kernel each way reads and writes both halves where they lie.
  const Tensor result =
      tape.run({.name = "swiglu", .type = y.type}, {y}, y.with_width(y.width / 2));
  return tape.derive(result, {y}, [&](const Tensor& grad) {
    tape.pass_back(y, tape.run({.name = "swiglu_backward", .type = y.type}, {grad, y}, y));
  });
}

Tensor mlp(Tape& tape, const Linear& up, Activation activation, const Linear& down,
           const Tensor& x) {
  tape.call_modules(1);
  return closing_linear(tape, down, activate(tape, activation, linear(tape, up, x)));
}

Tensor gated_mlp(Tape& tape, double width, Activation activation, bool bias, const Tensor& x) {
  tape.call_modules(1);
  const Linear down{"mlp.down_proj", x.width, bias};
  if (tape.fusion().projections) {
    const Linear both{"mlp.gate_up_proj", 2 * width, bias, gate_and_up};
    return closing_linear(tape, down, gated_pair(tape, both, activation, x));
  }
  const Tensor gate = linear(tape, {"mlp.gate_proj", width, bias}, x);
  const Tensor up = linear(tape, {"mlp.up_proj", width, bias}, x);
  return closing_linear(tape, down, activate_gated(tape, activation, gate, up));
}

Tensor embedding(Tape& tape, const Embedding& module, double lookups) {
  tape.begin_module(module.name);
  const Tensor table = module.tied ? tape.tied_weight(module.entries, module.width)
                                   : tape.weight(module.entries, module.width);
  if (module.lent) tape.lend(table);
  const Tensor result = look_up(tape, table, lookups);
  if (tape.frozen() || module.tied || !tape.lora_targets().picks(module.name, {}, false))
    return result;

  tape.begin_module("lora_A");
  const Tensor low_rank = tape.adapter_weight(module.entries, tape.recipe().lora_rank);
  return add_adapter(tape, result, look_up(tape, low_rank, lookups));
}

Tensor word_embedding(Tape& tape, Embedding module, double lookups) {
  const double parts = tape.recipe().split.tensor;
  module.entries /= parts;
  const Tensor rows = embedding(tape, module, lookups);
  return parts == 1 ? rows : close_split(tape, rows);
}

Tensor as_model_input(Tape& tape, const Tensor& x) {
  const bool needed = tape.recipe().checkpointed_share > 0 && !x.requires_grad() && !tape.frozen();
  return needed ? tape.requiring_grad(x) : x;
}

}  // namespace stepsim::workload
