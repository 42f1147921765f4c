#include "sim/job/frameworks.hpp"

namespace stepsim::sim {

Habits habits_of(Framework framework) {
  using workload::Recompute;
  switch (framework) {
    case Framework::pytorch:
      return {.clips_gradients = false, .keeps_logits = true};
    case Framework::hf_trainer:
      return {.fusion = {.triton_norm = true},
              .fused_loss_takes_head = true,
              .full_recompute = Recompute::whole,
              .always_autocasts = true,
              .sgd_has_momentum = false,
              .walks_modules = true,
              .splits_sequence = false,
              .fsdp_version = 2,
              .fsdp1_prefetches_backward = false,
              .fsdp_skips_sync = true};
    case Framework::lightning:
      return {.clips_gradients = false};
    case Framework::composer:
      return {.keeps_logits = true};
    case Framework::torchtitan:
      return {.fusion = {.fp8_casts = false}, .fsdp_version = 2};
    case Framework::torchtune:
      return {.fusion = {.fp8_casts = false},
              .clips_gradients = false,
              .offloads_beside_compute = true,
              .fsdp_version = 2};
    case Framework::megatron:
      return {.fusion = {.norm = true,
                         .pointwise = true,
                         .projections = true,
                         .grouped_products = false,
                         .softmax = true,
                         .keeps_fp8_weights = true,
                         .accumulation = true,
                         .in_place_loss = true},
              .full_recompute = Recompute::whole,
              .selective_recompute = Recompute::attention_core,
              .python_autograd = true,
              .pads_vocabulary = true,
              .loader_workers = 2,
              .flat_gradients = true,
              .own_zero1 = true,
              .overlaps_reduction = false,
              .own_parallel_layers = true,
              .splits_sequence = false};
    case Framework::nanotron:
      return {
          .fusion = {.norm = true, .triton_norm = true, .projections = true, .in_place_loss = true},
          .full_recompute = Recompute::whole,
          .python_autograd = true,
          .pads_vocabulary = true,
          .packs_sequences = true,
          .flat_gradients = true,
          .own_zero1 = true,
          .accumulates_after_backward = true,
          .slices_each_tensor = true,
          .own_parallel_layers = true,
          .own_tokens_first = true};
    case Framework::fused:
      return {.fusion = {.norm = true, .pointwise = true, .loss = true},
              .pads_vocabulary = true,
              .own_zero1 = true,
              .own_parallel_layers = true};
  }
  return {};
}

}  // namespace stepsim::sim
