#include "sim/strategies/deepspeed.hpp"

#include <algorithm>

namespace stepsim::sim {
namespace {

/// Besides Adam's own: the gradient is unscaled in place, and the new weight cast to 16 bits.
constexpr double sweeps_around_adam = 3.5;

/// Stage 0 does not offload, and only stage 3 goes on from host memory to NVMe.
OffloadTarget optimizer_place(const Job& job) {
  const OffloadTarget asked = *job.training().offload.optimizer;
  if (job.training().strategy == Strategy::zero0) return OffloadTarget::none;
  return job.runtime == Runtime::zero3 ? asked : std::min(asked, OffloadTarget::cpu);
}

}  // namespace

ZeroPartition::ZeroPartition(Rank& rank, int shards, double elements_at_once)
    : rank_(rank),
      shards_(shards),
      target_(optimizer_place(rank.job())),
      update_(update_of(rank.job(), rank.model().total(), shards)),
      gradients_(rank.model().total().gradients / shards) {
  update_.elements_at_once = std::min(update_.elements, elements_at_once);
  if (offloaded()) update_.optimizer = Optimizer::adamw_fused;  // DeepSpeedCPUAdam takes its place.
  update_.tensors = 1;                                          // Flattened.
  const Bytes state = state_of(rank.job(), update_);
  const Bytes host_gradients{update_.elements * update_.element_bytes};
  if (target_ == OffloadTarget::none) {
    rank.holdings.optimizer = state;
  } else if (target_ == OffloadTarget::cpu) {
    rank.holdings.host += state + host_gradients + gradients_;
  } else {
    rank.holdings.host += (state + host_gradients) * (update_.elements_at_once / update_.elements);
  }
}

TaskId ZeroPartition::store(Bytes gradients, const Pass& pass, bool accumulates, TaskId reduced) {
  const Bytes slice = gradients / shards_;
  if (!offloaded()) {
    rank_.elementwise(slice * (accumulates ? 3 : 2));
    return reduced;
  }
  // Sums are made on the GPU, so an earlier pass's slice comes up and goes down again.
  TaskId stored = accumulates ? rank_.copy(Copy::from_host, slice, reduced) : reduced;
  const Bytes widened = slice * (update_.elements * update_.element_bytes / gradients_.value());
  const bool keeps_sum = accumulates || !pass.last;
  stored = rank_.copy(Copy::to_host,
                      (keeps_sum ? slice : Bytes{}) + (pass.last ? widened : Bytes{}), stored);
  return pass.last && target_ == OffloadTarget::nvme ? rank_.copy(Copy::to_disk, widened, stored)
                                                     : stored;
}

void ZeroPartition::update() {
  rank_.begin("optimizer");
  // The norm is taken tensor by tensor in double precision, summed over the ranks, and read.
  const double tensors = rank_.model().total().trainable_tensors;
  rank_.elementwise(gradients_ + Bytes{16 * update_.elements},
                    2 * std::max(1.0, tensors / shards_));
  rank_.python(tensors * rank_.parameters().optimizer_launch);
  rank_.block(rank_.collective(
      {{rank_.job().layout.replicas()}, CollectiveOp::all_reduce, Bytes{8}}, rank_.record()));
  if (offloaded()) {
    update_offloaded();
  } else {
    rank_.elementwise(2 * gradients_);  // Flattens them.
    update_on_gpu(rank_, update_);
  }
}

void ZeroPartition::update_offloaded() {
  const Job& job = rank_.job();
  const Bytes state = state_of(job, update_);
  if (target_ == OffloadTarget::nvme) {
    const Bytes gradients{update_.elements * update_.element_bytes};
    rank_.block(rank_.copy(Copy::from_disk, state + gradients, rank_.now()));
  }
  rank_.update_on_cpu(traffic_of(job, update_) +
                      Bytes{update_.elements * update_.element_bytes * sweeps_around_adam});
  if (target_ == OffloadTarget::nvme) rank_.block(rank_.copy(Copy::to_disk, state, rank_.now()));

  const OffloadTarget weights =
      job.runtime == Runtime::zero3 ? *job.training().offload.params : OffloadTarget::none;
  if (weights != OffloadTarget::cpu) {
    const Copy kind = weights == OffloadTarget::nvme ? Copy::to_disk : Copy::from_host;
    rank_.block(rank_.copy(kind, gradients_, rank_.now()));
  }
}

}  // namespace stepsim::sim
