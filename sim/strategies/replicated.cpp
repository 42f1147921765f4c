// Every rank holds the whole model. Gradients fill buckets in the order of backward, and each full
// bucket is reduced while backward goes on (torch/csrc/distributed/c10d/reducer.cpp).
//
// DDP's buckets are a second copy of the gradients, filled and emptied by kernels. Megatron's are
// the gradients themselves; with its distributed optimizer they are reduce-scattered, and the new
// weights gathered.

#include <algorithm>
#include <utility>

#include "core/reversed.hpp"
#include "sim/strategies/autograd.hpp"
#include "sim/strategies/optimizer.hpp"
#include "sim/strategies/strategies.hpp"

namespace stepsim::sim {
namespace {

class Replica {
 public:
  explicit Replica(Rank& rank)
      : rank_(rank),
        job_(rank.job()),
        training_(job_.training()),
        model_(rank.model().total()),
        flat_(job_.habits.flat_gradients),
        wrapped_(job_.has_buckets()),
        shards_(training_.strategy == Strategy::zero1 ? training_.shard_group.value_or(job_.gpus())
                                                      : 1),
        gathers_in_forward_(flat_ && shards_ > 1 && training_.overlap_comm == true) {}

  void run() {
    Update update = update_of(job_, model_, shards_);
    if (flat_ && job_.reduce_bytes() == 4) update.elements_at_once = 0;  // Already fp32.
    rank_.holdings.weights = model_.stored * job_.model_copies();
    rank_.holdings.optimizer = state_of(job_, update);
    if (wrapped_) rank_.holdings.buffers = flat_ ? on_wire(model_.trainable) : model_.gradients;

    for (const Pass& pass : rank_.step().passes()) {
      begin_pass(rank_, pass);
      Autograd autograd(rank_, pass);
      forward(autograd, pass);
      backward(autograd, pass);
    }
    update_on_gpu(rank_, update);
    if (!flat_) rank_.release(model_.gradients);
    if (shards_ > 1 && !gathers_in_forward_) rank_.wait(gather(model_, rank_.record()));
  }

 private:
  [[nodiscard]] Bytes on_wire(double elements) const {
    return Bytes{elements * job_.reduce_bytes()};
  }

  TaskId gather(const Cost& cost, TaskId after) {
    const double calls = calls_for(cost.gradients, *training_.bucket_size, cost.trainable_tensors);
    return rank_.collective({{shards_}, CollectiveOp::all_gather, cost.gradients, calls}, after);
  }

  void forward(Autograd& autograd, const Pass& pass) {
    if (!gathers_in_forward_ || !pass.first) return autograd.forward_all();
    const TaskId start = rank_.now();
    for (const LayerCost* layer : rank_.model().layers()) {
      rank_.wait(gather(*layer, start));
      if (job_.has_reference_pass()) autograd.reference_forward(*layer);
      autograd.forward(*layer);
    }
  }

  void backward(Autograd& autograd, const Pass& pass) {
    rank_.begin("backward");
    const bool syncs = wrapped_ && (pass.last || training_.sync_every_pass == true);
    const bool overlaps = syncs && training_.overlap_comm == true && !lists_tied_weight_first();
    // DDP's first bucket is small, so that communication starts early.
    Bytes limit = overlaps
                      ? (flat_ ? *training_.bucket_size : std::min(mib, *training_.bucket_size))
                      : Bytes{};
    double filled = 0;
    TaskId reduced = no_id;

    for (const LayerCost* layer : reversed(rank_.model().layers())) {
      autograd.begin_backward(*layer);
      for (const Cost& segment : reversed(layer->segments)) {
        rank_.launch(segment.backward);
        if (segment.trainable == 0) continue;
        if (flat_) {
          rank_.elementwise(segment.gradients + 2 * on_wire(segment.trainable),
                            segment.trainable_tensors);
        } else {
          autograd.accumulate(segment);
          if (syncs) rank_.elementwise(2 * segment.gradients, segment.trainable_tensors);
        }
        filled += segment.trainable;
        if (overlaps && on_wire(filled) >= limit) {
          reduced = reduce(std::exchange(filled, 0), 1);
          limit = *training_.bucket_size;
        }
      }
    }
    autograd.finish();
    if (!syncs) return;

    if (lists_tied_weight_first()) filled += job_.workload.tied_parameters;
    if (filled > 0) {
      reduced = reduce(
          filled, calls_for(on_wire(filled), *training_.bucket_size, model_.trainable_tensors));
    }
    // Buckets are copied back as they arrive, so only the last one's copy follows the wait.
    if (!flat_) rank_.elementwise(2 * model_.gradients, model_.trainable_tensors);
    rank_.wait(reduced);
  }

  /// Before 1.9, DDP listed a tied weight once for each module that holds it. As the head's, it sat
  /// in the first bucket, yet its gradient is ready last. Buckets start in order, so none started
  /// before the end of backward. The Trainer's find_unused_parameters kept them from being sorted.
  [[nodiscard]] bool lists_tied_weight_first() const {
    return training_.legacy_ddp == true && job_.workload.tied_parameters > 0 &&
           job_.recipe.peft == PeftMethod::none;
  }

  TaskId reduce(double elements, double calls) {
    const Bytes bytes = on_wire(elements);
    const TaskId scattered =
        rank_.collective({{shards_}, CollectiveOp::reduce_scatter, bytes, calls}, rank_.record());
    const Group replicas{job_.gpus() / shards_, shards_};
    return rank_.collective({replicas, CollectiveOp::all_reduce, bytes / shards_, calls},
                            scattered);
  }

  Rank& rank_;
  const Job& job_;
  const Training& training_;
  const Cost& model_;
  bool flat_;
  bool wrapped_;  ///< A model on one GPU has no buckets, unless it is wrapped all the same.
  int shards_;
  bool gathers_in_forward_;
};

}  // namespace

void run_replicated(Rank& rank) { Replica(rank).run(); }

}  // namespace stepsim::sim
