#pragma once

#include <string>
#include <vector>

#include "core/training.hpp"
#include "workload/workload.hpp"

namespace stepsim::workload {

/// Which of the kernels that eager Transformers launches one by one are a single kernel.
struct Fusion {
  bool norm = false;  ///< RMSNorm, and rotary embeddings, as Liger, Apex and flash-attn have them.
  bool triton_norm = false;  ///< Those two are written in Triton, as in Liger and flash-attn.
  /// Activations, SwiGLU, and bias + dropout + residual.
  bool pointwise = false;
  bool projections = false;      ///< Queries, keys and values are one product, as are gate and up.
  bool grouped_products = true;  ///< Else cuBLAS is called for each expert of a group.
  bool softmax = false;   ///< Scale, mask and softmax of unfused attention, in 16 bits (Megatron).
  bool fp8_casts = true;  ///< Scale, cast and transpose, as in Transformer Engine but not torchao.
  bool keeps_fp8_weights = false;  ///< Casts them once a step, as Transformer Engine does.
  bool accumulation =
      false;  ///< A weight's gradient is added to its fp32 sum by the product that makes it.
  bool in_place_loss = false;  ///< An unfused loss works in place on one fp32 copy (Megatron).
  bool loss = false;           ///< Cross-entropy in place on 16-bit logits, with no fp32 copy.
  bool chunked_head = false;   ///< The head and loss go chunk by chunk: no whole logits (Liger).
  bool compiled = false;       ///< torch.compile: every chain of pointwise and reduction kernels.
};

enum class Recompute {
  whole,           ///< Reentrant checkpointing: all of the layer's forward.
  until_saved,     ///< Non-reentrant: stops once the last tensor that backward needs is there.
  attention_core,  ///< Megatron's selective: only scores, softmax and dropout.
  cheap_operators  ///< torchtitan's selective: all but fused attention and every second product.
};

/// Among how many GPUs the model is split. The operators are those of one of them.
struct Split {
  int tensor = 1;
  bool sequence = false;    ///< These GPUs also split the tokens between attention and the MLP.
  bool own_layers = false;  ///< Megatron's parallel Linears, rather than DTensor's hooks.
  bool overlaps = false;    ///< Their gathers and scatters run beside the products, in turns.
  bool own_tokens_first = false;  ///< Multiplies them while the others' arrive, as nanotron does.
  int context = 1;
  ContextMethod context_method = ContextMethod::ring;
  int expert = 1;
  int expert_tensor = 1;
  double expert_imbalance = 1;
  bool stages = false;  ///< A pipeline, whose last stage has a copy of a tied embedding.

  [[nodiscard]] bool cuts_layers() const { return tensor > 1 || context > 1 || expert > 1; }
};

/// Everything outside the config that decides which kernels a pass runs.
struct Recipe {
  int batch = 1;
  int seq_len = 0;
  int target_len = 0;
  int image_size = 0;
  int images_per_sample = 0;
  int image_pixels = 0;
  bool train_vision = false;

  DType weights = DType::half;  ///< Of all that is neither quantized nor an adapter.
  DType adapters = DType::fp32;
  bool autocast = false;  ///< To 16 bits.
  bool fp16 = false;      ///< Rather than bf16. Only then can softmax widen its input by itself.
  bool fp8 = false;       ///< The blocks' Linears multiply in fp8, with the casts that this takes.
  bool fp8_transposes = true;  ///< cuBLAS wants fp8 operands laid out along k, but on the B200.
  bool channels_last = false;
  bool tf32_convolutions = false;  ///< cuDNN runs fp32 ones on tensor cores, from Ampere on.
  bool fused_attention = true;
  bool packs_sequences = false;   ///< Copies them end to end for flash-attn's varlen kernel.
  bool padding_mask = false;      ///< An encoder is given one, as tokenizers make it.
  bool transformers_code = true;  ///< If not, a GELU that the config leaves open is PyTorch's own.
  Fusion fusion;

  double checkpointed_share = 0;  ///< Of the blocks.
  Recompute recompute = Recompute::whole;

  PeftMethod peft = PeftMethod::none;
  int lora_rank = 0;
  std::vector<std::string> lora_targets;
  int prefix_length = 0;
  Quantization quantization = Quantization::none;

  Split split;

  /// The tokens of a sample that one GPU takes.
  [[nodiscard]] double positions() const { return static_cast<double>(seq_len) / split.context; }
};

}  // namespace stepsim::workload
