#include "workload/nn/attention.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "workload/nn/activation.hpp"
#include "workload/nn/context_parallel.hpp"
#include "workload/nn/elementwise.hpp"
#include "workload/nn/product.hpp"

namespace stepsim::workload {
namespace {

/// Of one head of one sequence, and how many of those there are.
struct Sizes {
  double sequences;
  double heads;  ///< Of all sequences.
  double queries;
  double keys;
  double key_size;
  double value_size;
  double turns =
      1;  ///< Of ring attention: each brings as many keys, and there are as many queries elsewhere.
};

Tensor rotate_heads(Tape& tape, const Tensor& x, double head_size, double share, double positions) {
  const Tensor heads = x.reshaped(head_size);
  const double turned = std::floor(head_size * share);
  if (turned == 0) return x;
  if (turned == head_size || tape.fusion().norm)
    return rotate(tape, heads, positions).reshaped(x.width);
  const Tensor first = slice(tape, heads, heads.rows, turned);
  const Tensor rest = slice(tape, heads, heads.rows, head_size - turned);
  return concatenate(tape, rotate(tape, first, positions), rest).reshaped(x.width);
}

Tensor with_prefix(Tape& tape, const Tensor& x, double sequences) {
  const Shape prefix{sequences * tape.recipe().prefix_length, x.width, x.type};
  return concatenate(tape, tape.requiring_grad(tape.constant(prefix)), x,
                     {prefix.rows + x.rows, x.width, x.type});
}

/// The query-key pairs that one call of a fused kernel doesn't skip.
double visible_pairs(const Attention& attention, const Sizes& sizes) {
  const double queries = sizes.queries * sizes.turns;
  const double keys = sizes.keys * sizes.turns;
  const double share = 1 / (sizes.turns * sizes.turns);  // The zigzag order evens the turns out.
  if (!attention.causal) return share * queries * keys;
  const auto triangle = [&](double length) {
    const double window = attention.window > 0 ? std::min(attention.window, length) : length;
    return window * (length - window / 2);
  };
  return share * (triangle(keys) - triangle(keys - queries));
}

Tensor fused_attention(Tape& tape, const Attention& attention, const Sizes& sizes,
                       const Tensor& query, const Tensor& key, const Tensor& value) {
  const double pairs = sizes.heads * visible_pairs(attention, sizes);
  Operator kernel{.name = "_scaled_dot_product_attention",
                  .kind = OperatorKind::attention,
                  .type = query.type,
                  .count = sizes.turns,
                  .m = sizes.queries,
                  .n = sizes.keys,
                  .k = sizes.key_size,
                  .batch = sizes.heads,
                  .flops = Flops{2 * pairs * (sizes.key_size + sizes.value_size)}};
  const Tensor& bias = attention.bias;
  const bool ring = sizes.turns > 1;
  if (ring) pass_around_ring(tape, key.bytes() + value.bytes());
  const Tensor y = tape.run(kernel, {query, key, value, bias},
                            query.with_width(attention.heads * sizes.value_size));
  const Tensor log_sums = tape.also_writes({query.rows, attention.heads, DType::fp32});
  if (ring) merge_turns(tape, y);
  return tape.derive(y, {query, key, value, bias}, [&](const Tensor& grad) {
    if (ring) pass_around_ring(tape, 2 * (key.bytes() + value.bytes()));  // With their gradients.
    kernel.name = "_scaled_dot_product_attention_backward";
    kernel.flops *= 2.5;
    const Tensor of_query = tape.run(kernel, {grad, query, key, value, bias, y, log_sums}, query);
    const Tensor of_key = tape.also_writes(key);
    const Tensor of_value = tape.also_writes(value);
    const Shape scores{sizes.heads * sizes.queries, sizes.keys, query.type};
    const Tensor of_bias = bias.requires_grad() ? tape.also_writes(scores) : Tensor{};
    // FlashAttention sums the queries' gradient in fp32, and the others' per query head.
    tape.also_allocates(query.as(DType::fp32));
    if (attention.key_value_heads < attention.heads)
      tape.also_allocates(key.with_width(2 * query.width));
    if (ring) {
      for (const Tensor& part : {of_query, of_key, of_value}) merge_turns(tape, part);
    }
    tape.pass_back(query, of_query);
    tape.pass_back(key, of_key);
    tape.pass_back(value, of_value);
    tape.pass_back(bias, of_bias);
  });
}

/// `batch` products of m x k by k x n.
Tensor bmm(Tape& tape, const Tensor& a, const Tensor& b, double batch, double m, double n,
           double k) {
  const Tensor y = tape.run(gemm("bmm", a.type, m, n, k, batch), {a, b}, {batch * m, n, a.type});
  return tape.derive(y, {a, b}, [&](const Tensor& grad) {
    if (b.requires_grad())
      tape.pass_back(b, tape.run(gemm("bmm", a.type, k, n, m, batch), {a, grad}, b));
    if (a.requires_grad())
      tape.pass_back(a, tape.run(gemm("bmm", a.type, m, k, n, batch), {grad, b}, a));
  });
}

/// Megatron keeps the sequence outermost, and a compiler folds the copies into other kernels.
bool transposes_heads(const Tape& tape) {
  return !tape.fusion().softmax && !tape.fusion().compiled;
}

/// An operand of bmm: a head for each query head, in the product's type, heads outermost.
Tensor by_head(Tape& tape, const Tensor& x, double groups, bool transposes) {
  if (groups == 1) return transposes ? copy(tape, autocast_down(tape, x)) : autocast_down(tape, x);
  const Tensor repeated = tape.derive(tape.strided("clone", {x}, x.with_width(groups * x.width)),
                                      {x}, [&](const Tensor& grad) { tape.pass_back(x, grad); });
  return autocast_down(tape, repeated);
}

Tensor probabilities(Tape& tape, const Attention& attention, const Sizes& sizes, Tensor scores,
                     DType query_type) {
  if (tape.fusion().softmax) {
    const Tensor& bias = attention.bias;
    // Megatron's causal kernel does not load what is masked. A compiled one does.
    const double loaded = attention.causal && !tape.fusion().compiled ? 0.5 : 1;
    const auto visible = [&](const Tensor& x) { return x.resized(x.rows, loaded * x.width); };
    const Tensor y = tape.reduce("scaled_masked_softmax", {visible(scores), bias}, scores);
    return tape.derive(y, {scores, bias}, [&](const Tensor& grad) {
      const Tensor of_scores =
          tape.reduce("scaled_masked_softmax_backward", {visible(grad), visible(y)}, scores);
      tape.in_place();
      tape.pass_back(scores, of_scores);
      tape.pass_back(bias, of_scores);
    });
  }
  if (attention.scaled) scores = scale(tape, scores);
  if (attention.soft_capped) scores = soft_cap(tape, scores);
  if (attention.bias.exists()) {
    scores = add(tape, scores, attention.bias);
  } else if (attention.causal || attention.padded) {
    const Shape mask{sizes.sequences * (attention.causal ? sizes.queries : 1), sizes.keys,
                     tape.recipe().weights};
    scores = add(tape, scores, tape.constant(mask));
  }
  if (attention.fp32_softmax) return cast(tape, softmax(tape, scores, DType::fp32), query_type);
  const Tensor result = softmax(tape, scores, tape.recipe().autocast ? DType::fp32 : scores.type);
  return attention.causal ? cast(tape, result, query_type) : result;
}

Tensor eager_attention(Tape& tape, const Attention& attention, const Sizes& sizes,
                       const Tensor& query, const Tensor& key, const Tensor& value) {
  const double groups = attention.heads / attention.key_value_heads;
  const bool unfused = transposes_heads(tape);
  // With one sequence, folding it into the heads is a view.
  const bool transposes = unfused && sizes.sequences > 1;
  const Tensor keys = by_head(tape, key, groups, transposes);
  const Tensor values = by_head(tape, value, groups, transposes);
  const Tensor queries = by_head(tape, query, 1, transposes);

  tape.set_attention_core(true);
  const Tensor scores =
      bmm(tape, queries, keys, sizes.heads, sizes.queries, sizes.keys, sizes.key_size);
  Tensor weights = probabilities(tape, attention, sizes, scores, query.type);
  weights = cast(tape, dropout(tape, weights, attention.dropout), values.type);
  tape.set_attention_core(false);

  Tensor y = bmm(tape, weights, values, sizes.heads, sizes.queries, sizes.value_size, sizes.keys);
  if (transposes) y = copy_in_backward(tape, y);
  return (unfused ? copy(tape, y) : y).reshaped(attention.heads * sizes.value_size);
}

/// nanotron keeps the sequence outermost, so it copies the queries, and the keys and values twice,
/// and counts each side's lengths anew (models/llama.py).
void pack_sequences(Tape& tape, double sequences, Tensor& query, Tensor& key, Tensor& value) {
  tape.call_modules(3);  // The rotation, the core, and the PipelineBlock around the layer.
  for (Tensor* x : {&query, &key, &value, &key, &value}) *x = copy(tape, *x);
  for (Tensor* x : {&key, &value}) *x = copy_in_backward(tape, *x);
  tape.run({.name = "cumsum", .count = 6}, {}, {sequences, 1, DType::fp32});
}

Attention with_part_of_heads(Attention attention, double parts) {
  attention.heads /= parts;
  attention.key_value_heads /= parts;
  return attention;
}

Tensor attention_core(Tape& tape, const Attention& attention, const Sizes& sizes, bool eager,
                      const Tensor& query, const Tensor& key, const Tensor& value) {
  if (eager) return eager_attention(tape, attention, sizes, query, key, value);
  const Tensor narrow_query = autocast_down(tape, query);
  const Tensor narrow_key = autocast_down(tape, key);
  const Tensor y =
      fused_attention(tape, attention, sizes, narrow_query, narrow_key, autocast_down(tape, value));
  // The result is laid out like the queries, whose heads a partial rotation has put outermost.
  const bool partial = attention.rotary_share > 0 && attention.rotary_share < 1;
  return partial && !tape.fusion().norm ? copy(tape, y) : y;
}

/// The same, where other GPUs hold the rest of each sequence.
Tensor shared_core(Tape& tape, const Attention& attention, Sizes sizes, bool eager, Tensor query,
                   Tensor key, Tensor value) {
  const double parts = tape.recipe().split.context;
  if (tape.recipe().split.context_method == ContextMethod::ulysses) {
    for (Tensor* x : {&query, &key, &value}) *x = to_all_tokens(tape, *x);
    sizes.heads /= parts;
    sizes.queries *= parts;
    sizes.keys *= parts;
    return to_all_heads(tape, attention_core(tape, with_part_of_heads(attention, parts), sizes,
                                             eager, query, key, value));
  }
  if (eager) {
    for (Tensor* x : {&key, &value}) *x = gather_tokens(tape, *x);
    sizes.keys *= parts;
  } else {
    sizes.turns = parts;
  }
  return attention_core(tape, attention, sizes, eager, query, key, value);
}

}  // namespace

Tensor attend(Tape& tape, const Attention& whole, Tensor query, Tensor key, Tensor value) {
  const Recipe& recipe = tape.recipe();
  Workload& model = tape.workload();
  model.heads = std::gcd(model.heads, static_cast<int>(whole.heads));
  model.key_value_heads = std::gcd(model.key_value_heads, static_cast<int>(whole.key_value_heads));
  const Attention attention = with_part_of_heads(whole, tape.parts());
  const double sequences = attention.sequences > 0 ? attention.sequences : recipe.batch;
  Sizes sizes{.sequences = sequences,
              .heads = sequences * attention.heads,
              .queries = query.rows / sequences,
              .keys = key.rows / sequences,
              .key_size = query.width / attention.heads,
              .value_size = value.width / attention.key_value_heads};
  tape.call_modules(1);
  tape.count_model_flops(2 * sizes.heads * sizes.queries * sizes.keys *
                         (sizes.key_size + sizes.value_size));

  // Gradients that arrive with the heads outermost are copied back into rows of tokens.
  const bool eager = attention.eager_only || !recipe.fused_attention;
  const bool eager_copies = eager && transposes_heads(tape);
  if (eager_copies || (attention.rotary_share > 0 && !tape.fusion().norm)) {
    query = copy_in_backward(tape, query);
    // A fused projection's `cat` reads the keys' gradient as it lies.
    if (key.contiguous) key = copy_in_backward(tape, key);
  }
  if (eager_copies) value = copy_in_backward(tape, value);

  if (recipe.packs_sequences && !eager) pack_sequences(tape, sequences, query, key, value);

  query = rotate_heads(tape, query, sizes.key_size, attention.rotary_share, sizes.queries);
  key = rotate_heads(tape, key, sizes.key_size, attention.rotary_share, sizes.keys);
  if (recipe.peft == PeftMethod::prefix && attention.takes_prefix) {
    key = with_prefix(tape, key, sequences);
    value = with_prefix(tape, value, sequences);
    sizes.keys += recipe.prefix_length;
  }

  if (recipe.split.context > 1)
    return shared_core(tape, attention, sizes, eager, query, key, value);
  return attention_core(tape, attention, sizes, eager, query, key, value);
}

Tensor attend(Tape& tape, const Attention& attention, const Tensor& fused) {
  const double head_size = fused.width / (attention.heads + 2 * attention.key_value_heads);
  const double key_width = attention.key_value_heads * head_size;
  const auto [query, key, value] =
      split(tape, fused, {attention.heads * head_size, key_width, key_width});
  return attend(tape, attention, query, key, value);
}

void rotary_table(Tape& tape, double positions, double width) {
  tape.call_modules(1);
  const Shape table{positions, width, DType::fp32};
  const Tensor angles =
      tape.strided("cat", {tape.strided("mul", {}, table.with_width(width / 2))}, table);
  for (const std::string_view function : {"cos", "sin"}) {
    const Tensor scaled = scale(tape, tape.pointwise(function, {angles}, table));
    tape.hold(cast(tape, scaled, tape.recipe().weights));
  }
}

Tensor rotate(Tape& tape, const Tensor& x, double positions) {
  const Tensor table = tape.constant({positions, x.width, tape.recipe().weights});
  if (tape.fusion().norm) {
    const bool triton = tape.fusion().triton_norm;
    const Tensor y =
        tape.run({.name = "rotary", .type = x.type, .triton = triton}, {x, table, table}, x);
    return tape.derive(y, {x}, [&](const Tensor& grad) {
      const Tensor of_x = tape.run({.name = "rotary_backward", .type = x.type, .triton = triton},
                                   {grad, table, table}, x);
      tape.in_place();
      tape.pass_back(x, of_x);
    });
  }
  const Tensor straight = mul(tape, x, table);
  const Tensor first = slice(tape, x, x.rows, x.width / 2);
  const Tensor negated = scale(tape, slice(tape, x, x.rows, x.width / 2));
  Tensor crossed = mul(tape, concatenate(tape, negated, first), table);
  crossed.contiguous = false;  // The two terms have their heads in different orders.
  return add(tape, straight, crossed);
}

void prefix_encoder(Tape& tape, int layers, double key_value_width) {
  const Recipe& recipe = tape.recipe();
  if (recipe.peft != PeftMethod::prefix) return;
  tape.begin_module("prompt_encoder");
  const Tensor table = tape.adapter_weight(recipe.prefix_length, 2 * layers * key_value_width);
  const Shape copies{table.rows * recipe.batch, table.width, table.type};
  const Tensor prefixes =
      tape.derive(tape.strided("embedding", {table}, copies), {table}, [&](const Tensor& grad) {
        tape.pass_back(table, tape.reduce("embedding_dense_backward", {grad}, table));
      });
  const Tensor result = cast(tape, prefixes, recipe.weights);
  tape.hold(result);
  tape.lend(result);
}

}  // namespace stepsim::workload
