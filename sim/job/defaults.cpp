#include "sim/job/defaults.hpp"

#include <algorithm>

#include "core/degrees.hpp"

namespace stepsim::sim {
namespace {

using workload::Modality;

constexpr int usual_seq_len = 2048;

void assume_inputs(Training& training, Data& data, const workload::ModelInputs& inputs) {
  if (inputs.modality == Modality::image) {
    training.image_size.assume(inputs.image_size > 0 ? inputs.image_size : 224);
    return;
  }
  training.seq_len.assume(inputs.max_seq_len > 0 ? std::min(inputs.max_seq_len, usual_seq_len)
                                                 : usual_seq_len);
  data.padding.assume(Padding::fixed);
  if (data.lengths.mean.has_value()) data.lengths.max.assume(*training.seq_len);
  if (inputs.modality == Modality::text_to_text) training.target_len.assume(*training.seq_len);
  if (inputs.modality == Modality::text_and_image) {
    training.images_per_sample.assume(1);
    training.image_pixels.assume(inputs.image_pixels);
    training.train_vision.assume(false);
  }
}

void assume_adapters(Peft& peft) {
  if (peft.length.stated()) peft.method.assume(PeftMethod::prefix);
  if (peft.rank.stated() || peft.targets.stated()) peft.method.assume(PeftMethod::lora);
  if (peft.method == PeftMethod::lora) {
    peft.rank.assume(8);
    peft.targets.assume({"all-linear"});
  }
  if (peft.method == PeftMethod::prefix) peft.length.assume(128);
}

bool all_from_ampere(const Cluster& cluster) {
  return std::ranges::all_of(
      *cluster.gpu, [](const Gpu& gpu) { return gpu.architecture >= Architecture::ampere; });
}

ReduceType usual_reduce_type(const Job& job) {
  const Precision precision = *job.training().precision;
  const bool adapters = job.recipe.peft != PeftMethod::none;
  const bool fp32_gradients =
      (adapters ? job.recipe.adapters : job.recipe.weights) == workload::DType::fp32;
  const bool fp32_buffer =
      job.runtime == Runtime::replicated && job.habits.flat_gradients && is_bf16(precision);
  const bool torchtitan = job.training().framework == Framework::torchtitan;
  if (fp32_gradients || fp32_buffer || torchtitan) return ReduceType::fp32;
  return is_fp16(precision) ? ReduceType::fp16 : ReduceType::bf16;
}

/// DDP's, or Megatron's. nanotron fills DDP's with 16-bit gradients, whatever it then reduces.
Bytes usual_bucket(const Job& job) {
  constexpr Bytes of_ddp = 25 * mib;
  if (job.habits.accumulates_after_backward) return of_ddp * (job.reduce_bytes() / 2);
  if (!job.habits.flat_gradients) return of_ddp;
  return Bytes{std::max(4e7, 1e6 * job.layout.replicas()) * job.reduce_bytes()};
}

void assume_reduction(Job& job) {
  Training& training = job.scenario.training;
  training.reduce_dtype.assume(usual_reduce_type(job));
  const Bytes element{job.reduce_bytes()};
  const double width = job.workload.width;
  const bool trainer = training.framework == Framework::hf_trainer;
  bool every_pass = true;
  switch (job.runtime) {
    case Runtime::replicated:
      training.overlap_comm.assume(job.habits.overlaps_reduction && !job.slices_each_tensor());
      training.bucket_size.assume(usual_bucket(job));
      if (job.workload.tied_parameters > 0 && !job.habits.flat_gradients)
        training.legacy_ddp.assume(false);
      every_pass = false;
      break;
    case Runtime::zero:
      training.overlap_comm.assume(false);
      training.bucket_size.assume(5e8 * element);
      every_pass = job.shards_gradients();
      break;
    case Runtime::zero3:
      training.overlap_comm.assume(true);
      // The Trainer's ZeRO-3 templates all leave the bucket on "auto".
      training.bucket_size.assume((trainer && width > 0 ? width * width : 5e8) * element);
      training.max_reuse_distance.assume(1e9);
      training.max_live_parameters.assume(1e9);
      training.prefetch_parameters.assume(5e7);
      break;
    default:
      training.fsdp_version.assume(job.habits.fsdp_version);
      training.overlap_comm.assume(true);
      every_pass = !job.habits.fsdp_skips_sync;
  }
  if (*training.grad_accum > 1) training.sync_every_pass.assume(every_pass);
}

}  // namespace

void assume_basics(Job& job, const workload::ModelInputs& inputs) {
  const Cluster& cluster = job.scenario.cluster;
  Training& training = job.scenario.training;
  Data& data = job.scenario.data;

  training.strategy.assume(cluster.gpus() == 1 ? Strategy::single : Strategy::ddp);
  if (training.strategy == Strategy::hsdp)
    training.shard_group.assume(
        std::max(1, *cluster.gpus_per_node / training.tensor_parallel.value_or(1)));
  training.precision.assume(all_from_ampere(cluster) ? Precision::bf16 : Precision::fp16);
  if (inputs.has_attention) {
    training.attention.assume(inputs.has_fused_attention ? Attention::sdpa : Attention::eager);
    training.fused_norm.assume(job.habits.fusion.norm);
    training.fused_loss.assume(job.habits.fusion.loss);
  }
  if (inputs.has_convolutions) training.channels_last.assume(false);
  assume_inputs(training, data, inputs);
  assume_adapters(training.peft);

  data.workers.assume(job.habits.loader_workers);
  data.bytes_per_sample.assume(Bytes{});
  if (data.samples.has_value()) {
    data.epochs.assume(1);
    if (cluster.gpus() > 1) data.sharded.assume(true);
  }
}

void assume_communication(Job& job) {
  const Cluster& cluster = job.scenario.cluster;
  Training& training = job.scenario.training;
  Offload& offload = training.offload;

  if (job.has_buckets()) assume_reduction(job);

  if (offloads_state(training))
    training.cpu_threads.assume(std::max(1, *cluster.cpu_cores / *cluster.gpus_per_node));
  if (offloads_state(training) || offload.activations != OffloadTarget::none)
    offload.pin_memory.assume(true);
}

}  // namespace stepsim::sim
