#pragma once

#include <array>

#include "core/constant.hpp"

namespace stepsim {

/// What GPUs, hosts and frameworks deliver. Meanings, units and sources:
/// data/constants/compute.json.
struct ComputeParameters {
  double gemm_share_volta = 0;
  double gemm_share_ampere = 0;
  double gemm_share_a100 = 0;
  double gemm_share_hopper = 0;
  double gemm_share_blackwell = 0;
  double fp32_share = 0;
  double dual_fp32_share = 0;
  double tf32_share = 0;
  double fp8_share = 0;
  double gemm_ramp = 0;
  double gemm_tail = 0;
  double unaligned_rate = 0;
  double power_exponent = 0;
  double power_knee = 0;
  double attention_share = 0;
  double flash2_rate = 0;
  double flash1_rate = 0;
  double attention_ramp = 0;
  double convolution_share = 0;
  double convolution_rate = 0;
  double fp32_convolution_share = 0;
  double depthwise_share = 0;
  double pointwise_share = 0;
  double strided_share = 0;
  double strided_rate = 0;
  double reduction_share = 0;
  double batch_norm_share = 0;
  double native_batch_norm_share = 0;
  double dequantize_share = 0;
  double cache_gain = 0;
  double kernel_floor = 0;
  double gpu_variation = 0;
  double host_variation = 0;
  double forward_launch = 0;
  double backward_launch = 0;
  double module_launch = 0;
  double function_launch = 0;
  double transformer_engine_launch = 0;
  double library_launch = 0;
  double direct_launch = 0;
  double quantized_launch = 0;
  double checkpoint_launch = 0;
  double optimizer_launch = 0;
  double trainer_walk = 0;
  double collective_launch = 0;
  double replica_launch = 0;
  double zero_gradient_hook = 0;
  double zero3_module_hook = 0;
  double zero3_gather_hook = 0;
  double zero3_slice_hook = 0;
  double fsdp_unit_hook = 0;
  double fsdp_tensor_hook = 0;
  double host_slowness = 0;
  double nccl_interference = 0;
  double cpu_core_speed = 0;
  double cpu_memory_share = 0;
  double pageable_speed = 0;
  double context_memory = 0;
  double cache_slack = 0;
  double large_block_slack = 0;
  double stream_slack = 0;
  double fragmentation = 0;
  double activation_share = 0;
};

inline constexpr auto compute_constants = std::to_array<Constant<ComputeParameters>>({
    {"gemm_share_volta", &ComputeParameters::gemm_share_volta},
    {"gemm_share_ampere", &ComputeParameters::gemm_share_ampere},
    {"gemm_share_a100", &ComputeParameters::gemm_share_a100},
    {"gemm_share_hopper", &ComputeParameters::gemm_share_hopper},
    {"gemm_share_blackwell", &ComputeParameters::gemm_share_blackwell},
    {"fp32_share", &ComputeParameters::fp32_share},
    {"dual_fp32_share", &ComputeParameters::dual_fp32_share},
    {"tf32_share", &ComputeParameters::tf32_share},
    {"fp8_share", &ComputeParameters::fp8_share},
    {"gemm_ramp", &ComputeParameters::gemm_ramp},
    {"gemm_tail", &ComputeParameters::gemm_tail},
    {"unaligned_rate", &ComputeParameters::unaligned_rate},
    {"power_exponent", &ComputeParameters::power_exponent},
    {"power_knee", &ComputeParameters::power_knee},
    {"attention_share", &ComputeParameters::attention_share},
    {"flash2_rate", &ComputeParameters::flash2_rate},
    {"flash1_rate", &ComputeParameters::flash1_rate},
    {"attention_ramp", &ComputeParameters::attention_ramp},
    {"convolution_share", &ComputeParameters::convolution_share},
    {"convolution_rate", &ComputeParameters::convolution_rate},
    {"fp32_convolution_share", &ComputeParameters::fp32_convolution_share},
    {"depthwise_share", &ComputeParameters::depthwise_share},
    {"pointwise_share", &ComputeParameters::pointwise_share},
    {"strided_share", &ComputeParameters::strided_share},
    {"strided_rate", &ComputeParameters::strided_rate},
    {"reduction_share", &ComputeParameters::reduction_share},
    {"batch_norm_share", &ComputeParameters::batch_norm_share},
    {"native_batch_norm_share", &ComputeParameters::native_batch_norm_share},
    {"dequantize_share", &ComputeParameters::dequantize_share},
    {"cache_gain", &ComputeParameters::cache_gain},
    {"kernel_floor", &ComputeParameters::kernel_floor},
    {"gpu_variation", &ComputeParameters::gpu_variation},
    {"host_variation", &ComputeParameters::host_variation},
    {"forward_launch", &ComputeParameters::forward_launch},
    {"backward_launch", &ComputeParameters::backward_launch},
    {"module_launch", &ComputeParameters::module_launch},
    {"function_launch", &ComputeParameters::function_launch},
    {"transformer_engine_launch", &ComputeParameters::transformer_engine_launch},
    {"library_launch", &ComputeParameters::library_launch},
    {"direct_launch", &ComputeParameters::direct_launch},
    {"quantized_launch", &ComputeParameters::quantized_launch},
    {"checkpoint_launch", &ComputeParameters::checkpoint_launch},
    {"optimizer_launch", &ComputeParameters::optimizer_launch},
    {"trainer_walk", &ComputeParameters::trainer_walk},
    {"collective_launch", &ComputeParameters::collective_launch},
    {"replica_launch", &ComputeParameters::replica_launch},
    {"zero_gradient_hook", &ComputeParameters::zero_gradient_hook},
    {"zero3_module_hook", &ComputeParameters::zero3_module_hook},
    {"zero3_gather_hook", &ComputeParameters::zero3_gather_hook},
    {"zero3_slice_hook", &ComputeParameters::zero3_slice_hook},
    {"fsdp_unit_hook", &ComputeParameters::fsdp_unit_hook},
    {"fsdp_tensor_hook", &ComputeParameters::fsdp_tensor_hook},
    {"host_slowness", &ComputeParameters::host_slowness},
    {"nccl_interference", &ComputeParameters::nccl_interference},
    {"cpu_core_speed", &ComputeParameters::cpu_core_speed},
    {"cpu_memory_share", &ComputeParameters::cpu_memory_share},
    {"pageable_speed", &ComputeParameters::pageable_speed},
    {"context_memory", &ComputeParameters::context_memory},
    {"cache_slack", &ComputeParameters::cache_slack},
    {"large_block_slack", &ComputeParameters::large_block_slack},
    {"stream_slack", &ComputeParameters::stream_slack},
    {"fragmentation", &ComputeParameters::fragmentation},
    {"activation_share", &ComputeParameters::activation_share},
});

}  // namespace stepsim
