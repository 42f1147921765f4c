#pragma once

#include "core/training.hpp"
#include "workload/recipe.hpp"

namespace stepsim::sim {

/// What a framework does unless told otherwise: which kernels it runs, and when it communicates.
struct Habits {
  workload::Fusion fusion;
  bool fused_loss_takes_head =
      false;  ///< Its `fused_loss` is Liger's, which makes no whole logits.
  workload::Recompute full_recompute = workload::Recompute::until_saved;
  workload::Recompute selective_recompute = workload::Recompute::cheap_operators;

  bool always_autocasts = false;  ///< Also over 16-bit weights, with adapters kept in fp32.
  bool clips_gradients = true;
  bool sgd_has_momentum = true;
  bool walks_modules = false;    ///< Visits every module in each pass.
  bool keeps_logits = false;     ///< Its loop holds the model's output until after backward.
  bool python_autograd = false;  ///< Its modules are autograd functions written in Python.
  bool pads_vocabulary = false;  ///< To a size that tensor cores like.
  bool packs_sequences = false;  ///< For flash-attn's varlen kernel, anew in each layer.
  bool offloads_beside_compute = false;
  int loader_workers = 0;

  bool flat_gradients = false;  ///< Gradients accumulate in one buffer, which is reduced in place.
  bool own_zero1 = false;       ///< Shards the optimizer itself rather than through DeepSpeed.
  bool overlaps_reduction = true;
  /// 16-bit gradients live until the end of backward, and only then join the flat buffer.
  bool accumulates_after_backward = false;
  /// Its ZeRO-1 all-reduces after backward, and gathers a slice of every tensor from every rank.
  bool slices_each_tensor = false;

  bool own_parallel_layers = false;  ///< Megatron's, which overlap their backward exchanges.
  bool own_tokens_first = false;     ///< They multiply a GPU's own tokens beside the gather.
  bool splits_sequence = true;       ///< Along with tensor parallelism.

  int fsdp_version = 1;
  bool fsdp1_prefetches_backward = true;
  bool fsdp_skips_sync = false;  ///< Uses no_sync under FSDP too.
};

[[nodiscard]] Habits habits_of(Framework framework);

}  // namespace stepsim::sim
