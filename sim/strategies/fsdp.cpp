// FullyShardedDataParallel and fully_shard (torch/distributed/fsdp). Each block is a unit: gathered
// while the unit before it computes, freed, gathered again for backward, and its gradients
// reduce-scattered. All else is the root unit, which stays whole from forward to backward.
// Under mixed precision the shards are fp32, and are cast for each gather.

#include <algorithm>
#include <utility>

#include "core/degrees.hpp"
#include "core/reversed.hpp"
#include "sim/strategies/autograd.hpp"
#include "sim/strategies/optimizer.hpp"
#include "sim/strategies/sharding.hpp"
#include "sim/strategies/strategies.hpp"

namespace stepsim::sim {
namespace {

class Fsdp {
 public:
  explicit Fsdp(Rank& rank)
      : rank_(rank),
        job_(rank.job()),
        training_(job_.training()),
        model_(rank.model().total()),
        sharding_(rank, training_.strategy == Strategy::hsdp ? *training_.shard_group
                                                             : job_.layout.replicas()),
        second_version_(training_.fsdp_version == 2),
        reshards_(training_.strategy != Strategy::fsdp_grad_op),
        overlaps_(*training_.overlap_comm),
        skips_sync_(training_.sync_every_pass == false),
        offloaded_(offloads_state(training_)),
        widening_(job_.has_master_weights() ? 2 : 1) {
    for (const LayerCost* layer : rank.model().layers()) {
      if (is_unit(layer)) {
        units_.push_back(layer);
      } else {
        root_ += *layer;
      }
    }
  }

  void run() {
    Update update = update_of(job_, model_, shards_of(model_));
    update.master_weights = false;  // The shards are the fp32 weights.
    update.tensors = model_.trainable_tensors / (second_version_ ? 1 : shards_of(model_));
    hold_memory(update);

    for (const Pass& pass : rank_.step().passes()) {
      begin_pass(rank_, pass);
      Autograd autograd(rank_, pass);
      if (job_.has_reference_pass()) forward(autograd, true);
      forward(autograd, false);
      backward(autograd, pass);
    }
    if (offloaded_) {
      rank_.synchronize();
      rank_.update_on_cpu(traffic_of(job_, update));
    } else {
      update_on_gpu(rank_, update);
      rank_.release(gradient_shard(model_), Held::gradients);
    }
  }

 private:
  /// A model that is neither resharded nor overlapped gains nothing from units: it is wrapped
  /// whole.
  [[nodiscard]] bool is_unit(const LayerCost* layer) const {
    return layer->layer->role == workload::LayerRole::block && (reshards_ || overlaps_);
  }

  [[nodiscard]] double shards_of(const Cost& cost) const { return sharding_.shards_of(cost); }
  [[nodiscard]] Bytes weight_shard(const Cost& cost) const {
    return (cost.stored + (widening_ - 1) * cost.gradients) / shards_of(cost);
  }
  [[nodiscard]] Bytes gradient_shard(const Cost& cost) const {
    return widening_ * cost.gradients / shards_of(cost);
  }

  /// FSDP 2 sums the passes that it does not reduce in the type of the reduction.
  [[nodiscard]] Bytes whole_gradients(const Cost& cost) const {
    return second_version_ && skips_sync_ ? Bytes{cost.trainable * job_.reduce_bytes()}
                                          : cost.gradients;
  }

  void hold_memory(const Update& update) {
    const Bytes weights =
        weight_shard(model_) + (job_.model_copies() - 1) * model_.stored / shards_of(model_);
    if (offloaded_) {
      rank_.holdings.host += weights + gradient_shard(model_) + state_of(job_, update);
    } else {
      rank_.holdings.weights = weights;
      rank_.holdings.optimizer = state_of(job_, update);
    }
    rank_.holdings.other_streams = root_.stored + root_.gradients;
    if (!units_.empty())
      rank_.holdings.other_streams += 2 * units_.back()->stored + units_.back()->gradients;
  }

  void run_hooks(const Cost& unit) {
    const ComputeParameters& parameters = rank_.parameters();
    // FSDP 1 cannot mix frozen and trained weights in a unit, so each adapter is one of its own.
    const bool adapters = !second_version_ && job_.recipe.peft == PeftMethod::lora;
    rank_.python((1 + (adapters ? unit.trainable_tensors / 2 : 0)) * parameters.fsdp_unit_hook +
                 unit.tensors * parameters.fsdp_tensor_hook);
  }

  TaskId gather(const Cost& unit) {
    if (whole_) return no_id;
    TaskId ready = rank_.record();
    rank_.allocate(unit.stored);
    if (offloaded_) ready = rank_.copy(Copy::from_host, weight_shard(unit), ready);
    if (widening_ > 1) rank_.elementwise(3 * unit.gradients / shards_of(unit));
    return sharding_.gather(unit, unit.stored, 1, ready);
  }

  void await(const Cost& unit, TaskId gathered) {
    run_hooks(unit);
    if (gathered == no_id) return;
    rank_.wait(gathered);
    if (second_version_) rank_.elementwise(2 * unit.stored);  // Out of the gather's buffer.
  }

  void forward(Autograd& autograd, bool reference) {
    const bool was_whole = std::exchange(whole_, whole_ && !reference);
    await(root_, gather(root_));
    std::size_t next = 0;
    TaskId prefetched = units_.empty() || !overlaps_ ? no_id : gather(*units_.front());
    for (const LayerCost* layer : rank_.model().layers()) {
      if (is_unit(layer)) {
        await(*layer, overlaps_ ? prefetched : gather(*layer));
        if (++next < units_.size() && overlaps_) prefetched = gather(*units_[next]);
      }
      if (reference) {
        autograd.reference_forward(*layer);
      } else {
        autograd.forward(*layer);
      }
      if (is_unit(layer) && (reshards_ || reference)) rank_.release(layer->stored);
    }
    if (reference) rank_.release(root_.stored);
    whole_ = reference ? was_whole : !reshards_;
  }

  void backward(Autograd& autograd, const Pass& pass) {
    rank_.begin("backward");
    const bool syncs = pass.last || !skips_sync_;
    const bool frees = reshards_ || syncs || second_version_;
    const bool prefetches = overlaps_ && (second_version_ || job_.habits.fsdp1_prefetches_backward);
    std::size_t next = units_.size();
    run_hooks(root_);
    TaskId prefetched = units_.empty() || !prefetches ? no_id : gather(*units_.back());
    for (const LayerCost* layer : reversed(rank_.model().layers())) {
      if (is_unit(layer)) {
        await(*layer, prefetches ? prefetched : gather(*layer));
        if (--next > 0 && prefetches) prefetched = gather(*units_[next - 1]);
      }
      autograd.begin_backward(*layer);
      rank_.launch(layer->backward);
      if (skips_sync_ && !pass.first) {
        autograd.accumulate(*layer);
      } else {
        rank_.allocate(whole_gradients(*layer), Held::gradients);
      }
      if (!is_unit(layer)) continue;
      if (frees) rank_.release(layer->stored);
      if (syncs) reduce(*layer, pass);
    }
    autograd.finish();
    if (frees) rank_.release(root_.stored);
    if (syncs) reduce(root_, pass);
    rank_.wait(reduced_);
    whole_ = !frees;
  }

  void reduce(const Cost& unit, const Pass& pass) {
    if (unit.trainable == 0) return;
    const Bytes bytes{unit.trainable * job_.reduce_bytes()};
    const bool accumulates = !pass.first && !skips_sync_;
    // Into one flat buffer; FSDP 1 then divides it. Afterwards the shard is cast and added.
    rank_.elementwise(unit.gradients + bytes * (second_version_ ? 1 : 3), 2);
    rank_.elementwise(bytes / shards_of(unit) + gradient_shard(unit) * (accumulates ? 4 : 1), 2);
    rank_.launch(Run::memory(-whole_gradients(unit), bytes), Held::gradients);
    if (!accumulates && !offloaded_) rank_.allocate(gradient_shard(unit), Held::gradients);

    reduced_ = sharding_.reduce(unit, bytes, 1, rank_.record());
    if (offloaded_) reduced_ = rank_.copy(Copy::to_host, gradient_shard(unit), reduced_);
    if (!overlaps_) rank_.wait(reduced_);
  }

  Rank& rank_;
  const Job& job_;
  const Training& training_;
  const Cost& model_;
  Sharding sharding_;
  bool second_version_;
  bool reshards_;
  bool overlaps_;
  bool skips_sync_;
  bool offloaded_;
  double widening_;  ///< Of trainable weights, from the type that computes to the one that is kept.
  Cost root_;
  std::vector<const LayerCost*> units_;
  bool whole_ = false;  ///< Every unit is still gathered.
  TaskId reduced_ = no_id;
};

}  // namespace

void run_fsdp(Rank& rank) { Fsdp(rank).run(); }

}  // namespace stepsim::sim
