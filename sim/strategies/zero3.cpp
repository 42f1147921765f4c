// DeepSpeed stage 3 (deepspeed/runtime/zero/stage3.py). Weights are sharded too, and gathered
// before each use. Hooks on every module fetch what is missing, prefetch until
// `max_live_parameters` are whole, and release what is not needed soon. Gathers and reduce-scatters
// share one communicator, so a gather queues behind a reduce-scatter that is still waiting for its
// gradients.

#include <algorithm>
#include <utility>

#include "sim/strategies/autograd.hpp"
#include "sim/strategies/deepspeed.hpp"
#include "sim/strategies/strategies.hpp"
#include "sim/strategies/zero3_visits.hpp"

namespace stepsim::sim {
namespace {

constexpr double sub_group_elements = 1e9;
/// The host waits when more fetches, or more reductions, than this are unfinished.
constexpr double most_pending = 2;

class Zero3 {
 public:
  explicit Zero3(Rank& rank)
      : rank_(rank),
        job_(rank.job()),
        training_(job_.training()),
        model_(rank.model().total()),
        ranks_(job_.layout.replicas()),
        neighbours_(training_.shard_group.value_or(ranks_)),
        overlaps_(*training_.overlap_comm),
        slicing_(ranks_ * rank.parameters().zero3_slice_hook),
        trace_(zero3_trace(job_, rank.model(), rank.step().folds_layers())),
        partition_(rank, ranks_, sub_group_elements),
        weights_(trace_.distinct_weights) {}

  void run() {
    hold_memory();
    for (const Pass& pass : rank_.step().passes()) {
      begin_pass(rank_, pass);
      run_pass(pass);
    }
    partition_.update();
    if (model_.trainable > 0) {
      rank_.wait(rank_.collective({{ranks_}, CollectiveOp::all_gather, trace_.persistent},
                                  rank_.record()));
    }
  }

 private:
  struct Weights {
    bool whole = false;
    TaskId arrival = no_id;
  };

  /// Tensors that share a gather arrive interleaved by rank, and must be cut apart and joined.
  [[nodiscard]] bool coalesces(const Chunk& chunk) const {
    return ranks_ > 1 &&
           2 * chunk.gathered_parameters < chunk.gathers * *training_.prefetch_parameters;
  }

  void hold_memory() {
    Holdings& holdings = rank_.holdings;
    const Bytes stored = model_.stored * job_.model_copies();
    const OffloadTarget place = *training_.offload.params;
    holdings.weights = trace_.persistent + (neighbours_ < ranks_ ? stored / neighbours_ : Bytes{});
    if (place == OffloadTarget::none) holdings.weights += stored / ranks_;
    if (place == OffloadTarget::cpu) holdings.host += stored / ranks_;
    holdings.gradients = partition_.offloaded() ? Bytes{} : model_.gradients / ranks_;
    holdings.buffers = *training_.bucket_size + holdings.gradients;
  }

  void run_pass(const Pass& pass) {
    Autograd autograd(rank_, pass);
    prefetched_ = 0;
    for (std::size_t index = 0; index < trace_.visits.size(); ++index) {
      const Visit& visit = trace_.visits[index];
      const Chunk& chunk = *visit.chunk;
      if (visit.phase != Phase::forward && trace_.visits[index - 1].phase == Phase::forward)
        rank_.begin("backward");
      rank_.repeat(pass.repeats * visit.repeats);
      await(visit, index, pass);
      rank_.python(chunk.module_calls * rank_.parameters().zero3_module_hook);

      if (visit.phase == Phase::forward) {
        rank_.launch(chunk.forward);
        if (visit.closes_layer && !visit.reference) {
          autograd.keep_skipped(*visit.layer, visit.repeats - 1);
          autograd.keep(*visit.layer);
        }
      } else {
        if (visit.opens_layer) {
          autograd.restore(*visit.layer);
          autograd.restore_skipped(*visit.layer, visit.repeats - 1);
        }
        rank_.launch(visit.phase == Phase::recompute ? chunk.recompute : chunk.backward);
      }
      if (visit.phase == Phase::backward) collect(chunk, pass);
      if (!visit.keeps_weights) release(visit);
    }
    autograd.finish();
    reduce(pass);
    rank_.wait(reduced_);
  }

  void await(const Visit& visit, std::size_t index, const Pass& pass) {
    Weights& weights = weights_[visit.weights];
    if (!weights.whole) fetch(visit, pass);
    prefetch(index, pass);
    const TaskId arrival = std::exchange(weights.arrival, no_id);
    if (arrival == no_id) return;
    rank_.block(visit.chunk->gathers > most_pending ? arrival : earlier_arrivals_.front());
    earlier_arrivals_ = {earlier_arrivals_.back(), arrival};
    rank_.wait(arrival);
    if (coalesces(*visit.chunk)) rank_.elementwise(2 * visit.chunk->gathered, visit.chunk->gathers);
  }

  void prefetch(std::size_t index, const Pass& pass) {
    // Each module's hook takes another `prefetch_parameters`, and at least one tensor.
    const Chunk& current = *trace_.visits[index].chunk;
    double budget = *training_.prefetch_parameters > 0
                        ? std::max(*training_.prefetch_parameters * current.module_calls,
                                   1.5 * current.parameters)
                        : 0;
    prefetched_ = std::max(prefetched_, index + 1);
    while (prefetched_ < trace_.visits.size() && budget > 0 &&
           trace_.persistent_parameters + live_parameters_ < *training_.max_live_parameters) {
      const Visit& visit = trace_.visits[prefetched_++];
      if (weights_[visit.weights].whole) continue;
      budget -= visit.chunk->gathered_parameters;
      fetch(visit, pass);
    }
  }

  void fetch(const Visit& visit, const Pass& pass) {
    const Chunk& chunk = *visit.chunk;
    Weights& weights = weights_[visit.weights];
    weights.whole = true;
    if (chunk.gathers == 0) return;
    live_parameters_ += chunk.gathered_parameters;
    live_ += chunk.gathered;
    rank_.holdings.other_streams = std::max(rank_.holdings.other_streams, live_);
    rank_.allocate(chunk.gathered);
    rank_.python(chunk.gathers *
                 (rank_.parameters().zero3_gather_hook + (coalesces(chunk) ? slicing_ : 0)));

    // hpZ has a second copy among neighbours, but it is stale until the first gather after an
    // update.
    const int among = pass.first && visit.phase == Phase::forward ? ranks_ : neighbours_;
    TaskId ready = overlaps_ ? rank_.now() : rank_.record();
    if (training_.offload.params != OffloadTarget::none && among == ranks_) {
      const Bytes shard = chunk.gathered / ranks_;
      if (training_.offload.params == OffloadTarget::nvme)
        ready = rank_.copy(Copy::from_disk, shard, ready);
      ready = rank_.copy(Copy::from_host, shard, ready);
      rank_.block(ready);
    }
    weights.arrival =
        rank_.collective({{among}, CollectiveOp::all_gather, chunk.gathered, chunk.gathers}, ready);
    if (!overlaps_) rank_.wait(weights.arrival);
  }

  void release(const Visit& visit) {
    weights_[visit.weights].whole = false;
    live_parameters_ -= visit.chunk->gathered_parameters;
    live_ -= visit.chunk->gathered;
    rank_.release(visit.chunk->gathered);
  }

  void collect(const Chunk& chunk, const Pass& pass) {
    if (chunk.trainable == 0) return;
    rank_.python(chunk.trainable_tensors * (rank_.parameters().zero_gradient_hook + slicing_));
    rank_.use_briefly(chunk.gradients / chunk.trainable_tensors);
    // Into the bucket, and then interleaved by rank and divided.
    rank_.elementwise(6 * chunk.gradients, 2 * chunk.trainable_tensors);
    bucket_.trainable += chunk.trainable;
    bucket_.trainable_tensors += chunk.trainable_tensors;
    bucket_.gradients += chunk.gradients;
    if (Bytes{(bucket_.trainable + chunk.trainable) * job_.reduce_bytes()} > *training_.bucket_size)
      reduce(pass);
  }

  void reduce(const Pass& pass) {
    if (bucket_.trainable == 0) return;
    const Bytes bytes{bucket_.trainable * job_.reduce_bytes()};
    const double calls = calls_for(bytes, *training_.bucket_size, bucket_.trainable_tensors);
    rank_.use_briefly(bytes / calls);
    const TaskId ready = rank_.record();
    rank_.block(calls > most_pending ? reduced_ : earlier_reduction_);
    const TaskId reduced =
        rank_.collective({{ranks_}, CollectiveOp::reduce_scatter, bytes, calls}, ready);
    earlier_reduction_ =
        std::exchange(reduced_, partition_.store(bucket_.gradients, pass, !pass.first, reduced));
    if (!overlaps_) rank_.wait(reduced_);
    bucket_ = {};
  }

  Rank& rank_;
  const Job& job_;
  const Training& training_;
  const Cost& model_;
  int ranks_;
  int neighbours_;
  bool overlaps_;
  double slicing_;  ///< Python cuts each tensor into a slice for each rank.
  Zero3Trace trace_;
  ZeroPartition partition_;

  std::vector<Weights> weights_;
  std::size_t prefetched_ = 0;
  double live_parameters_ = 0;
  Bytes live_;
  std::array<TaskId, 2> earlier_arrivals_{no_id, no_id};

  Cost bucket_;
  TaskId reduced_ = no_id;
  TaskId earlier_reduction_ = no_id;
};

}  // namespace

void run_zero3(Rank& rank) { Zero3(rank).run(); }

}  // namespace stepsim::sim
