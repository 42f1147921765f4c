#include "sim/strategies/fp8_scales.hpp"

#include "sim/step/step.hpp"

namespace stepsim::sim {

Fp8Scales::Fp8Scales(Rank& rank, const Cost& held) : rank_(rank) {
  const Job& job = rank.job();
  const int gpus = job.layout.stage_gpus();
  if (!job.recipe.fp8 || !job.uses_transformer_engine() || gpus == 1) return;

  constexpr double bytes_for_a_weight = 3 * 4;  // Its input's, its own and its output's.
  Step& step = rank.step();
  const int stage = rank.members().stage;
  Communicator& communicator = step.communicator_of(step.within_stage(stage, {gpus}));
  const CollectiveFlow flow =
      communicator.flow(CollectiveOp::all_reduce, Bytes{bytes_for_a_weight * held.tensors});
  time_ = communicator.idle_time(flow);
  cause_ = communicator.routes()[flow.route].cause;
  lane_ = rank.schedule().add_lane({step.first_rank(stage), "NCCL, fp8 scales"});
}

void Fp8Scales::agree(const Pass& pass) {
  if (lane_ == no_id) return;
  rank_.python(rank_.parameters().collective_launch);
  const TaskId ready = rank_.record();
  const TaskId task =
      rank_.schedule().add({.lane = lane_, .delay = time_}, {"all_reduce", cause_, pass.repeats});
  rank_.schedule().order(ready, task);
  rank_.wait(task);
}

}  // namespace stepsim::sim
