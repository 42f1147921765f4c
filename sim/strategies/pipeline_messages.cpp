#include "sim/strategies/pipeline_messages.hpp"

#include <array>

namespace stepsim::sim {

PipelineMessages::PipelineMessages(Step& step, std::span<const Bytes> sizes,
                                   std::span<const std::vector<Turn>> turns)
    : step_(step),
      chunks_(static_cast<int>(sizes.size())),
      tasks_(std::size_t{2} * chunks_ * step.micro_batches(), no_id) {
  const Job& job = step.job();
  const int stages = job.layout.stages;
  Schedule& schedule = step.schedule();
  std::vector<Hop> hops;
  hops.reserve(chunks_);
  for (int chunk = 0; chunk + 1 < chunks_; ++chunk)
    hops.push_back(hand_over(chunk % stages, sizes[chunk]));

  for (int stage = 0; stage < stages; ++stage) {
    const std::array<LaneId, 2> lanes{
        schedule.add_lane({step.first_rank(stage), "to the next stage"}),
        schedule.add_lane({step.first_rank(stage), "to the stage before"})};
    for (const Turn& turn : turns[stage]) {
      const int boundary = turn.chunk - (turn.backward ? 1 : 0);
      if (boundary < 0 || boundary + 1 == chunks_) continue;
      const auto [time, cause] = hops[boundary];
      tasks_[index_of(turn)] =
          schedule.add({.lane = lanes.at(turn.backward ? 1 : 0), .delay = time},
                       {turn.backward ? "send gradients" : "send activations", cause});
      if (stage == 0) step.traffic()[cause] += sizes[boundary];
    }
  }

  if (job.workload.tied_parameters > 0 && job.recipe.peft == PeftMethod::none) {
    const auto [time, cause] =
        hop(stages - 1, Bytes{job.workload.tied_parameters * job.reduce_bytes()}, 1);
    tied_gradients_ = schedule.add(
        {.lane = schedule.add_lane({.name = "NCCL, first and last stage"}), .delay = time},
        {"all_reduce", cause});
  }
}

PipelineMessages::Hop PipelineMessages::hop(int stage, Bytes bytes, int times) {
  const Job& job = step_.job();
  // Within one node, the way back to the first stage is taken to be like the way from it.
  const bool wraps = stage + 1 == job.layout.stages && *job.scenario.cluster.nodes == 1;
  const Group pairs = step_.within_stage(wraps ? 0 : stage, {2, job.layout.stage_gpus()});
  Communicator& communicator = step_.communicator_of(pairs);
  const CollectiveFlow flow = communicator.flow(CollectiveOp::send_recv, bytes);
  if (TraceLog* log = step_.log()) log->add_message(stage, communicator, flow, times);
  return {communicator.idle_time(flow), communicator.routes()[flow.route].cause};
}

PipelineMessages::Hop PipelineMessages::hand_over(int stage, Bytes bytes) {
  const int parts = step_.job().recipe.split.sequence ? 1 : step_.job().layout.tensor;
  Hop way = hop(stage, bytes / parts, *step_.job().training().grad_accum);
  if (parts > 1) {
    Communicator& neighbours = step_.communicator_of({parts});
    way.time += neighbours.idle_time(neighbours.flow(CollectiveOp::all_gather, bytes));
  }
  return way;
}

std::size_t PipelineMessages::index_of(const Turn& turn) const {
  return (static_cast<std::size_t>(turn.micro_batch) * chunks_ + turn.chunk) * 2 +
         (turn.backward ? 1 : 0);
}

TaskId PipelineMessages::sent_after(const Turn& turn) const { return tasks_[index_of(turn)]; }

TaskId PipelineMessages::needed_by(const Turn& turn) const {
  const int from = turn.chunk + (turn.backward ? 1 : -1);
  return from < 0 || from == chunks_ ? no_id : sent_after({from, turn.micro_batch, turn.backward});
}

}  // namespace stepsim::sim
