#pragma once

#include <string_view>

#include "workload/nn/activation.hpp"
#include "workload/tape/tape.hpp"

namespace stepsim::workload {

/// How tensor parallelism cuts a Linear.
enum class Cut {
  columns,     ///< In a block: each GPU makes a part of the output from the whole input.
  rows,        ///< In a block: each makes a term of the whole output from its part of the input.
  vocabulary,  ///< By columns, wherever it is.
  nowhere
};

struct Linear {
  std::string_view name;  ///< Dotted, as far as LoRA targets may need: "attention.output.dense".
  double width = 0;       ///< Of its output.
  bool bias = false;
  std::string_view stands_for;  ///< LoRA targets of other models that pick it too.
  bool exempt = false;  ///< From quantization, fp8 and "all-linear": output heads and routers.
  bool tied = false;    ///< Its weight is the embedding's.
  Cut cut = Cut::columns;
};

inline constexpr std::string_view query_key_value = "q_proj k_proj v_proj";
inline constexpr std::string_view gate_and_up = "gate_proj up_proj";

/// nn.Linear, or what the recipe replaces it with: quantized, in fp8, wrapped by LoRA.
Tensor linear(Tape& tape, const Linear& module, const Tensor& x);

/// The Linear that ends attention or an MLP, and is cut by rows.
Tensor closing_linear(Tape& tape, Linear module, const Tensor& x);

/// `down(activate(up(x)))`
Tensor mlp(Tape& tape, const Linear& up, Activation activation, const Linear& down,
           const Tensor& x);

/// `activate(gate(x)) * up(x)`, with both in the one matrix `both`.
Tensor gated_pair(Tape& tape, const Linear& both, Activation activation, const Tensor& x);

/// `down_proj(activate(gate_proj(x)) * up_proj(x))`
Tensor gated_mlp(Tape& tape, double width, Activation activation, bool bias, const Tensor& x);

struct Embedding {
  std::string_view name;
  double entries = 0;
  double width = 0;
  bool lent = false;  ///< A later layer uses its weight again.
  bool tied = false;  ///< Its weight is an earlier embedding's.
};

Tensor embedding(Tape& tape, const Embedding& module, double lookups);

/// An embedding of tokens, whose entries tensor parallelism splits.
Tensor word_embedding(Tape& tape, Embedding module, double lookups);

/// What Transformers' `enable_input_require_grads` does to the embeddings' output: with all else
/// frozen, a checkpointed block would otherwise get no backward.
Tensor as_model_input(Tape& tape, const Tensor& x);

}  // namespace stepsim::workload
