#include "workload/nn/linear.hpp"

#include "workload/nn/elementwise.hpp"
#include "workload/nn/product.hpp"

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
  if (recipe.fp8 && !module.exempt && tape.role() == LayerRole::block) {
    return fp8_product(tape, x, weight, bias);
  }
  return product(tape, x, weight, bias);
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

}  // namespace

Tensor linear(Tape& tape, const Linear& module, const Tensor& x) {
  const Recipe& recipe = tape.recipe();
  const bool quantized = recipe.quantization != Quantization::none && !module.exempt;
  tape.begin_module(module.name);
  tape.count_model_flops(2 * x.elements() * module.width);
  const Tensor result = base_layer(tape, module, quantized, x);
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

Tensor mlp(Tape& tape, const Linear& up, Activation activation, const Linear& down,
           const Tensor& x) {
  tape.call_modules(1);
  return linear(tape, down, activate(tape, activation, linear(tape, up, x)));
}

Tensor gated_mlp(Tape& tape, double width, Activation activation, bool bias, const Tensor& x) {
  tape.call_modules(1);
  const Tensor gate = linear(tape, {"mlp.gate_proj", width, bias}, x);
  const Tensor up = linear(tape, {"mlp.up_proj", width, bias}, x);
  return linear(tape, {"mlp.down_proj", x.width, bias}, activate_gated(tape, activation, gate, up));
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

Tensor as_model_input(Tape& tape, const Tensor& x) {
  const bool needed = tape.recipe().checkpointed_share > 0 && !x.requires_grad() && !tape.frozen();
  return needed ? tape.requiring_grad(x) : x;
}

}  // namespace stepsim::workload
