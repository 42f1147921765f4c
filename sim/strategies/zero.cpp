// DeepSpeed below stage 3 (deepspeed/runtime/zero/stage_1_and_2.py). Weights are whole on each
// rank.
//
// Despite their names, stages 1 and 2 all-reduce each bucket and keep a slice of it. Stage 2 does
// so in every pass, and frees the gradients. Without overlap_comm the all-reduce blocks the compute
// stream; with it, one bucket is in flight while the next fills. The new weights are gathered with
// nothing beside them.

#include <algorithm>
#include <utility>

#include "core/reversed.hpp"
#include "sim/strategies/autograd.hpp"
#include "sim/strategies/deepspeed.hpp"
#include "sim/strategies/strategies.hpp"

namespace stepsim::sim {
namespace {

class Zero {
 public:
  explicit Zero(Rank& rank)
      : rank_(rank),
        job_(rank.job()),
        training_(job_.training()),
        model_(rank.model().total()),
        sharded_(training_.strategy != Strategy::zero0),
        frees_gradients_(job_.shards_gradients()),
        overlaps_(sharded_ && training_.overlap_comm == true),
        shards_(sharded_ ? training_.shard_group.value_or(job_.layout.replicas()) : 1),
        bucket_elements_(training_.bucket_size->value() / job_.reduce_bytes()),
        partition_(rank, shards_, model_.trainable) {}

  void run() {
    rank_.holdings.weights = model_.stored * job_.model_copies();
    for (const Pass& pass : rank_.step().passes()) {
      begin_pass(rank_, pass);
      Autograd autograd(rank_, pass);
      autograd.forward_all();
      backward(autograd, pass);
    }
    rank_.release(held_, Held::gradients);
    partition_.update();
    rank_.wait(
        rank_.collective({{shards_}, CollectiveOp::all_gather, model_.gradients}, rank_.record()));
  }

 private:
  void backward(Autograd& autograd, const Pass& pass) {
    rank_.begin("backward");
    const bool syncs = pass.last || frees_gradients_ || training_.sync_every_pass == true;
    const Bytes buffers =
        sharded_ && syncs ? *training_.bucket_size * (overlaps_ ? 2 : 1) : Bytes{};
    rank_.allocate(buffers);
    Cost bucket;
    for (const LayerCost* layer : reversed(rank_.model().layers())) {
      autograd.begin_backward(*layer);
      for (const Cost& segment : reversed(layer->segments)) {
        rank_.launch(segment.backward);
        if (segment.trainable == 0) continue;
        if (frees_gradients_) {
          rank_.use_briefly(segment.gradients, Held::gradients);
        } else {
          autograd.accumulate(segment);
          if (pass.first) held_ += segment.gradients;
        }
        if (!syncs) continue;
        if (sharded_ && bucket.trainable + segment.trainable > bucket_elements_)
          reduce(bucket, pass);
        if (sharded_)
          rank_.python(segment.trainable_tensors * rank_.parameters().zero_gradient_hook);
        rank_.elementwise(2 * segment.gradients, segment.trainable_tensors);
        bucket.trainable += segment.trainable;
        bucket.trainable_tensors += segment.trainable_tensors;
        bucket.gradients += segment.gradients;
      }
    }
    autograd.finish();
    reduce(bucket, pass);
    rank_.wait(in_flight_);
    rank_.release(buffers);
  }

  void reduce(Cost& bucket, const Pass& pass) {
    if (bucket.trainable == 0) return;
    const Bytes bytes{bucket.trainable * job_.reduce_bytes()};
    rank_.wait(in_flight_);
    // Divides by the number of ranks, flattens the slices, and copies the result back.
    rank_.elementwise(2 * bucket.gradients + 2 * bytes + 2 * bucket.gradients / shards_, 3);
    rank_.use_briefly(std::min(bytes, *training_.bucket_size));
    const double calls = calls_for(bytes, *training_.bucket_size, bucket.trainable_tensors);
    in_flight_ = rank_.collective(
        {{job_.layout.replicas()}, CollectiveOp::all_reduce, bytes, calls}, rank_.record());
    if (frees_gradients_ || (sharded_ && pass.last)) {
      in_flight_ =
          partition_.store(bucket.gradients, pass, frees_gradients_ && !pass.first, in_flight_);
    }
    if (frees_gradients_ && held_ == Bytes{} && !partition_.offloaded()) {
      held_ = model_.gradients / shards_;  // The whole partition at once.
      rank_.allocate(held_, Held::gradients);
    }
    if (!overlaps_) rank_.wait(std::exchange(in_flight_, no_id));
    bucket = {};
  }

  Rank& rank_;
  const Job& job_;
  const Training& training_;
  const Cost& model_;
  bool sharded_;
  bool frees_gradients_;
  bool overlaps_;
  int shards_;
  double bucket_elements_;
  ZeroPartition partition_;
  Bytes held_;  ///< 16-bit gradients, until the update has made its own copy.
  TaskId in_flight_ = no_id;
};

}  // namespace

void run_zero(Rank& rank) { Zero(rank).run(); }

}  // namespace stepsim::sim
