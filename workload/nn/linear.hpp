#pragma once

#include <string_view>

#include "workload/nn/activation.hpp"
#include "workload/tape/tape.hpp"

namespace stepsim::workload {

struct Linear {
  std::string_view name;  ///< Dotted, as far as LoRA targets may need: "attention.output.dense".
  double width = 0;       ///< Of its output.
  bool bias = false;
  std::string_view stands_for;  ///< LoRA targets of other models that pick it too.
  bool exempt = false;  ///< From quantization, fp8 and "all-linear": output heads and routers.
  bool tied = false;    ///< Its weight is the embedding's.
};

inline constexpr std::string_view query_key_value = "q_proj k_proj v_proj";

/// nn.Linear, or what the recipe replaces it with: quantized, in fp8, wrapped by LoRA.
Tensor linear(Tape& tape, const Linear& module, const Tensor& x);

/// `down(activate(up(x)))`
Tensor mlp(Tape& tape, const Linear& up, Activation activation, const Linear& down,
           const Tensor& x);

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

/// What Transformers' `enable_input_require_grads` does to the embeddings' output: with all else
/// frozen, a checkpointed block would otherwise get no backward.
Tensor as_model_input(Tape& tape, const Tensor& x);

}  // namespace stepsim::workload
