#include "sim/split_floor.hpp"

#include <algorithm>
#include <utility>

#include "core/degrees.hpp"
#include "sim/job/job.hpp"
#include "sim/step/step.hpp"
#include "sim/strategies/optimizer.hpp"
#include "sim/strategies/pipeline_cuts.hpp"
#include "sim/strategies/pipeline_order.hpp"

namespace stepsim::sim {
namespace {

/// Layers in a row, for one micro-batch.
struct Stretch {
  Seconds forward;
  Seconds backward;
  Seconds host;
  Bytes kept;
  Bytes weights;
  Bytes gradients;
  double dense = 0;  ///< Trainable parameters.
  double experts = 0;

  [[nodiscard]] Stretch plus(const Stretch& other, double times = 1) const {
    return {forward + times * other.forward, backward + times * other.backward,
            host + times * other.host,       kept + times * other.kept,
            weights + times * other.weights, gradients + times * other.gradients,
            dense + times * other.dense,     experts + times * other.experts};
  }
};

/// For each layer, and after the last, the sum of those before it on the quickest GPU.
std::vector<Stretch> running_sums(const Step& step) {
  const Job& job = step.job();
  const ModelCost& model = step.ranks().front().model();
  std::vector<const ModelCost*> kinds;
  for (const Rank& rank : step.ranks()) {
    if (std::ranges::count(kinds, &rank.model()) == 0) kinds.push_back(&rank.model());
  }
  const bool keeps = job.training().offload.activations == OffloadTarget::none;
  std::vector<Stretch> sums(1);
  sums.reserve(model.layers().size() + 1);
  for (std::size_t index = 0; index < model.layers().size(); ++index) {
    const auto least = [&](const auto& time_of_layer) {
      Seconds time = time_of_layer(*model.layers()[index]);
      for (const ModelCost* kind : kinds)
        time = std::min(time, time_of_layer(*kind->layers()[index]));
      return time;
    };
    const LayerCost& layer = *model.layers()[index];
    const double experts =
        job.layout.expert > 1 ? std::min(layer.expert_parameters, layer.trainable) : 0;
    sums.push_back(sums.back().plus(
        {.forward = least([](const Cost& cost) { return cost.forward.gpu; }),
         .backward = least([](const Cost& cost) { return cost.recompute.gpu + cost.backward.gpu; }),
         .host = least([](const Cost& cost) {
           return cost.forward.host + cost.recompute.host + cost.backward.host;
         }),
         .kept = keeps ? layer.layer->kept * step.parameters().activation_share : Bytes{},
         .weights = layer.stored,
         .gradients = layer.gradients,
         .dense = layer.trainable - experts,
         .experts = experts}));
  }
  return sums;
}

struct Cut {
  std::vector<Stretch> chunks;
  std::vector<Stretch> stages;
};

Cut cut_of(const Step& step, std::span<const Stretch> sums) {
  const Job& job = step.job();
  const std::vector<int> starts = job.layout.stages > 1
                                      ? pipeline_cuts(job, step.ranks().front().model())
                                      : std::vector{0, static_cast<int>(sums.size()) - 1};
  Cut cut{.stages = std::vector<Stretch>(job.layout.stages)};
  cut.chunks.reserve(starts.size());
  for (std::size_t chunk = 0; chunk + 1 < starts.size(); ++chunk) {
    Stretch& stage = cut.stages[chunk % cut.stages.size()];
    stage =
        stage.plus(cut.chunks.emplace_back(sums[starts[chunk + 1]].plus(sums[starts[chunk]], -1)));
  }
  return cut;
}

/// The job as it is now arranged, which need not be as `step` was made.
class FloorFinder {
 public:
  FloorFinder(Step& step, const Cut& cut, const Pipelining& variant)
      : step_(step),
        job_(step.job()),
        layout_(job_.layout),
        model_(step.ranks().front().model()),
        passes_(variant.micro_batches),
        schedule_(variant.pipeline.schedule),
        overlaps_(variant.overlap_comm.value_or(job_.training().overlap_comm == true)),
        replicated_(job_.runtime == Runtime::replicated),
        shards_state_(*job_.training().strategy >= Strategy::zero1),
        // Measured rates need not favour one call, and stages within a node have links of their
        // own.
        counts_transfers_(!job_.scenario.cluster.measured &&
                          layout_.stage_gpus() >= *job_.scenario.cluster.gpus_per_node),
        stages_(cut.stages),
        chunks_(cut.chunks) {}

  Seconds step_time() {
    const bool blocks = layout_.chunks == 1 && schedule_ != PipelineSchedule::gpipe;
    const Seconds hop = hop_time();
    Seconds there_and_back;
    Seconds longest;
    Seconds launching;
    for (int stage = 0; stage < layout_.stages; ++stage) {
      const Stretch& first = chunks_[stage];
      const Stretch& all = stages_[stage];
      // A host that is not held back gathers while the pipeline fills.
      if (overlaps_ && (blocks || stage == 0))
        there_and_back += std::max(Seconds{}, gather_time(first) - first.forward);
      const int sends = blocks ? (stage > 0) + (stage + 1 < layout_.stages) : 0;
      longest = std::max(longest, there_and_back + passes_ * (all.forward + all.backward) +
                                      (passes_ - 1.0) * sends * hop);
      launching = std::max(launching, passes_ * all.host);
      there_and_back += first.forward + first.backward + 2 * hop;
    }
    return std::max(longest + closing_time(), launching);
  }

  void add_memory(SplitFloor& floor) const {
    if (offloads_state(job_.training()) || !(replicated_ || job_.runtime == Runtime::fsdp)) return;
    const int last = layout_.stages - 1;
    Bytes allocated;
    for (int stage = 0; stage <= last; ++stage) {
      const Stretch& all = stages_[stage];
      const Bytes held = held_by(all);
      floor.held = std::max(floor.held, held);
      if (stage > 1 && stage < last) continue;  // They have fewer micro-batches in flight.
      const bool flat = replicated_ && job_.habits.flat_gradients;
      const Bytes gradients{flat ? (all.dense + all.experts) * job_.reduce_bytes() : 0};
      allocated = std::max(allocated, held + gradients + in_flight(stage));
    }
    // Among unlike cards the fullest is the one with the least left, which may hold less.
    const auto [smallest, largest] =
        std::ranges::minmax_element(*job_.scenario.cluster.gpu, {}, &Gpu::memory);
    if (last > 0) allocated = std::max(Bytes{}, allocated - (largest->memory - smallest->memory));
    const ComputeParameters& parameters = step_.parameters();
    floor.needed = allocated * (1 + parameters.fragmentation) + parameters.context_memory * gib;
  }

 private:
  /// The trainable parameters that one rank updates.
  [[nodiscard]] double shard_of(const Stretch& part) const {
    if (!shards_state_) return part.dense + part.experts;
    return part.dense / layout_.replicas() + part.experts / layout_.expert_replicas();
  }

  [[nodiscard]] Update shard_update(const Stretch& part) const {
    Update update = update_of(job_, model_.total());
    update.elements = shard_of(part);
    return update;
  }

  [[nodiscard]] Bytes held_by(const Stretch& part) const {
    const Bytes state = state_of(job_, shard_update(part));
    if (replicated_) return part.weights * job_.model_copies() + state;
    // FSDP's fp32 shards are the master weights, and take the place of the others.
    const int shards = std::max(layout_.replicas(), layout_.expert_replicas());
    return state + (part.weights - (job_.has_master_weights() ? part.gradients : Bytes{})) / shards;
  }

  [[nodiscard]] Bytes in_flight(int stage) const {
    if (layout_.stages == 1)
      return stages_[0].kept +
             job_.workload.layers.back().backward_peak * step_.parameters().activation_share;
    // Micro-batches go through a chunk in rounds of as many as there are stages.
    const int stages = layout_.stages;
    const int round = stages * layout_.chunks;
    const int turns =
        std::min(filling_turns(stage, layout_, schedule_, passes_) + 1, passes_ * layout_.chunks);
    Bytes kept;
    for (int local = 0; local < layout_.chunks; ++local) {
      const int taken =
          turns / round * stages + std::clamp(turns % round - local * stages, 0, stages);
      kept += taken * chunks_[local * stages + stage].kept;
    }
    return kept;
  }

  Seconds idle_time(Group group, CollectiveOp op, Bytes bytes) {
    if (!counts_transfers_ || group.size == 1 || bytes <= Bytes{}) return {};
    Communicator& communicator = step_.communicator_of(group);
    return communicator.idle_time(communicator.flow(op, bytes));
  }

  Seconds hop_time() {
    if (layout_.stages == 1) return {};
    Bytes least = job_.workload.layers.front().output;
    for (const workload::Layer& layer : job_.workload.layers) {
      if (layer.role != workload::LayerRole::head) least = std::min(least, layer.output);
    }
    return idle_time({2, layout_.stage_gpus()}, CollectiveOp::send_recv,
                     least / (job_.recipe.split.sequence ? 1 : layout_.tensor));
  }

  /// A distributed optimizer's collective over `part`, at so many bytes a parameter.
  Seconds sharded_time(CollectiveOp op, const Stretch& part, double bytes) {
    if (!replicated_ || !shards_state_ || job_.training().shard_group.has_value() ||
        layout_.replicas() == 1 || job_.recipe.peft != PeftMethod::none)
      return {};
    return std::max(idle_time({layout_.replicas(), layout_.tensor}, op, Bytes{part.dense * bytes}),
                    idle_time({layout_.expert_replicas(), layout_.expert * layout_.expert_tensor},
                              op, Bytes{part.experts * bytes}));
  }

  Seconds gather_time(const Stretch& part) {
    return sharded_time(CollectiveOp::all_gather, part, bytes_of(job_.recipe.weights));
  }

  /// From the end of the first stage's last backward to the end of the step.
  Seconds closing_time() {
    if (!replicated_) return {};
    const Stretch& reduced = overlaps_ ? chunks_[0] : stages_[0];
    const Seconds reducing =
        sharded_time(CollectiveOp::reduce_scatter, reduced, job_.reduce_bytes());
    const Seconds updating =
        step_.ranks().front().timer().elementwise(traffic_of(job_, shard_update(stages_[0]))).gpu;
    return updating + (overlaps_ ? std::max(Seconds{}, reducing - reduced.backward)
                                 : reducing + gather_time(reduced));
  }

  Step& step_;
  const Job& job_;
  const Layout& layout_;
  const ModelCost& model_;
  int passes_;
  PipelineSchedule schedule_;
  bool overlaps_;
  bool replicated_;
  bool shards_state_;
  bool counts_transfers_;
  std::span<const Stretch> stages_;
  std::span<const Stretch> chunks_;
};

void rearrange(Job& job, const Pipeline& pipeline) {
  Layout& layout = job.layout;
  layout.data = layout.data * layout.stages / pipeline.stages;
  layout.stages = pipeline.stages;
  layout.chunks = pipeline.chunks;
  const auto setting_of = [](std::optional<int> layers) {
    return layers ? Setting<int>{*layers} : Setting<int>{};
  };
  Training& training = job.scenario.training;
  training.pipeline_parallel = pipeline.stages;
  training.virtual_stages = pipeline.chunks;
  training.first_stage_layers = setting_of(pipeline.first_layers);
  training.last_stage_layers = setting_of(pipeline.last_layers);
}

}  // namespace

std::vector<SplitFloor> split_floors_of(const Scenario& scenario, const Parameters& parameters,
                                        std::span<const Pipelining> variants) {
  Job job = prepare(scenario, Batch::usual);
  Schedule schedule;
  Step step(job, parameters, Folding::folded, 1, schedule);
  const std::vector<Stretch> sums = running_sums(step);

  std::vector<SplitFloor> floors;
  floors.reserve(variants.size());
  std::optional<Pipeline> arranged;
  Cut cut;
  for (const Pipelining& variant : variants) {
    if (std::exchange(arranged, variant.pipeline) != variant.pipeline) {
      rearrange(job, variant.pipeline);
      cut = cut_of(step, sums);
    }
    FloorFinder finder(step, cut, variant);
    finder.add_memory(floors.emplace_back(SplitFloor{.step = finder.step_time()}));
  }
  return floors;
}

}  // namespace stepsim::sim
