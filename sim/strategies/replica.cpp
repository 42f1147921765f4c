#include "sim/strategies/replica.hpp"

#include <algorithm>
#include <utility>

#include "core/reversed.hpp"
#include "sim/strategies/batch_norm_sync.hpp"

namespace stepsim::sim {
namespace {

/// In a pipeline FSDP keeps its units gathered, and reduces them once, like a sharded optimizer.
int optimizer_shards(const Job& job) {
  const Strategy strategy = *job.training().strategy;
  if (strategy < Strategy::zero1) return 1;
  return job.training().shard_group.value_or(job.layout.replicas());
}

}  // namespace

Replica::Replica(Rank& rank, const Cost& held)
    : rank_(rank),
      job_(rank.job()),
      training_(job_.training()),
      held_(held),
      flat_(job_.habits.flat_gradients),
      wrapped_(job_.has_buckets()),
      sharding_(rank, optimizer_shards(job_)),
      reduction_(rank, job_.slices_each_tensor() ? 1 : optimizer_shards(job_)),
      update_(update_of(job_, held, sharding_.shards_of(held))),
      sharded_(sharding_.shards_of(held) > 1),
      gathers_in_forward_(flat_ && sharded_ && training_.overlap_comm == true &&
                          !job_.slices_each_tensor()) {
  if (flat_ && job_.reduce_bytes() == 4) update_.elements_at_once = 0;  // Already fp32.
  rank_.holdings.weights = held.stored * job_.model_copies();
  rank_.holdings.optimizer = state_of(job_, update_);
  if (wrapped_) rank_.holdings.buffers = flat_ ? on_wire(held.trainable) : held.gradients;
  if (flat_) rank_.holdings.gradients = rank_.holdings.buffers;
  // nanotron's DDP has its 16-bit buckets besides.
  if (job_.habits.accumulates_after_backward && !job_.slices_each_tensor() && job_.layout.data > 1)
    rank_.holdings.buffers += held.gradients;
  // A copy as it lies, and a transposed one.
  if (job_.recipe.fp8 && job_.recipe.fusion.keeps_fp8_weights)
    rank_.holdings.buffers += Bytes{(job_.recipe.fp8_transposes ? 2 : 1) * held.parameters};
}

void Replica::update() {
  update_on_gpu(rank_, update_);
  if (!flat_) rank_.release(held_.gradients, Held::gradients);
  if (!sharded_ || gathers_in_forward_) return;
  if (job_.slices_each_tensor()) return gather_slices();
  rank_.wait(gather(held_, rank_.record()));
}

/// Python takes a view of each slice and flattens them all. all_gather of a list has a buffer of
/// its own, and then each slice is copied home.
void Replica::gather_slices() {
  const double slices = held_.trainable_tensors * sharding_.shards_of(held_);
  rank_.python(slices * rank_.parameters().zero3_slice_hook);
  rank_.use_briefly(2 * held_.gradients);
  rank_.elementwise(2 * held_.gradients, sharding_.shards_of(held_));
  rank_.wait(sharding_.gather(held_, held_.gradients, 1, rank_.record()));
  rank_.elementwise(4 * held_.gradients, slices);
}

TaskId Replica::gather(const Cost& cost, TaskId after) {
  const double calls = calls_for(cost.gradients, *training_.bucket_size, cost.trainable_tensors);
  return sharding_.gather(cost, cost.gradients, calls, after);
}

void Replica::forward(Autograd& autograd, Layers layers, const Pass& pass) {
  broadcast_buffers(rank_, pass);
  if (syncs_batch_norms(job_)) return forward_with_synced_norms(rank_, autograd);
  const bool gathers = gathers_in_forward_ && pass.first;
  const TaskId start = gathers ? rank_.now() : no_id;
  const auto sweep = [&](void (Autograd::*run)(const LayerCost&), bool waits) {
    for (const LayerCost* layer : layers) {
      if (waits) rank_.wait(gather(*layer, start));
      (autograd.*run)(*layer);
    }
  };
  if (job_.has_reference_pass()) sweep(&Autograd::reference_forward, false);
  sweep(&Autograd::forward, gathers);
}

bool Replica::syncs(const Pass& pass) const {
  return wrapped_ && (pass.last || (training_.sync_every_pass == true && job_.layout.stages == 1));
}

void Replica::backward(Autograd& autograd, Layers layers, const Pass& pass) {
  const bool reduces = syncs(pass);
  const bool overlaps = reduces && training_.overlap_comm == true && !lists_tied_weight_first();
  const bool synced_norms = syncs_batch_norms(job_);
  // DDP's first bucket is small, so that communication starts early.
  Bytes limit =
      overlaps ? (flat_ ? *training_.bucket_size : std::min(mib, *training_.bucket_size)) : Bytes{};

  Bytes waiting;
  for (const LayerCost* layer : reversed(layers)) {
    autograd.begin_backward(*layer);
    for (const Cost& segment : reversed(layer->segments)) {
      rank_.launch(segment.backward);
      if (synced_norms) sync_norm_backward(rank_, *layer, segment);
      if (segment.trainable == 0) continue;
      if (job_.habits.accumulates_after_backward) {
        rank_.allocate(segment.gradients, Held::gradients);
        waiting += segment.gradients;
      }
      if (flat_ && !segment.accumulates) {
        rank_.elementwise(segment.gradients + 2 * on_wire(segment.trainable),
                          segment.trainable_tensors);
      } else if (!flat_) {
        autograd.accumulate(segment);
        if (reduces) rank_.elementwise(2 * segment.gradients, segment.trainable_tensors);
      }
      if (!reduces) continue;
      bucket_.parameters += segment.trainable;
      bucket_.expert_parameters += segment.expert_parameters;
      if (overlaps && on_wire(bucket_.parameters) >= limit) {
        reduce_bucket(1);
        limit = *training_.bucket_size;
      }
    }
  }
  rank_.release(waiting, Held::gradients);
  autograd.finish();
}

void Replica::finish_reduction(const Pass& pass) {
  if (!syncs(pass)) return;
  if (lists_tied_weight_first()) bucket_.parameters += job_.workload.tied_parameters;
  if (bucket_.parameters > 0)
    reduce_bucket(job_.slices_each_tensor()
                      ? 1
                      : calls_for(on_wire(bucket_.parameters), *training_.bucket_size,
                                  held_.trainable_tensors));
  // Buckets are copied back as they arrive, so only the last one's copy follows the wait.
  if (!flat_) rank_.elementwise(2 * held_.gradients, held_.trainable_tensors);
  rank_.wait(std::exchange(reduced_, no_id));
}

/// Before 1.9, DDP listed a tied weight once for each module that holds it. As the head's, it sat
/// in the first bucket, yet its gradient is ready last. Buckets start in order, so none started
/// before the end of backward. The Trainer's find_unused_parameters kept them from being sorted.
bool Replica::lists_tied_weight_first() const {
  return training_.legacy_ddp == true && job_.workload.tied_parameters > 0 &&
         job_.recipe.peft == PeftMethod::none;
}

void Replica::reduce_bucket(double calls) {
  reduced_ = reduction_.reduce(bucket_, on_wire(bucket_.parameters), calls, rank_.record());
  bucket_ = {};
}

}  // namespace stepsim::sim
