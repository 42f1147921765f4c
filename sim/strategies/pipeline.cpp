// A pipeline: each stage is a replica of its own chunks of layers, and runs them in the order of
// its schedule. The bubble is nowhere computed: it is what the stages wait for each other.
//
// In plain 1F1B a send and the next receive are one blocking call, which ends when both
// neighbours have made theirs. Interleaved and in GPipe, messages travel beside the kernels.

#include "sim/strategies/fp8_scales.hpp"
#include "sim/strategies/input_pipeline.hpp"
#include "sim/strategies/pipeline_cuts.hpp"
#include "sim/strategies/pipeline_messages.hpp"
#include "sim/strategies/replica.hpp"
#include "sim/strategies/strategies.hpp"

namespace stepsim::sim {
namespace {

Layers layers_of(const Rank& rank, std::span<const int> cuts, int chunk) {
  return Layers(rank.model().layers()).subspan(cuts[chunk], cuts[chunk + 1] - cuts[chunk]);
}

Cost held_by(const Rank& rank, std::span<const int> cuts) {
  Cost held;
  for (int chunk = rank.members().stage; chunk + 1 < std::ssize(cuts);
       chunk += rank.job().layout.stages) {
    for (const LayerCost* layer : layers_of(rank, cuts, chunk)) held += *layer;
  }
  return held;
}

class Stage {
 public:
  Stage(Rank& rank, std::span<const int> cuts, const PipelineMessages& messages)
      : rank_(rank),
        job_(rank.job()),
        messages_(messages),
        held_(held_by(rank, cuts)),
        replica_(rank, held_),
        scales_(rank, held_),
        blocks_(job_.layout.chunks == 1 &&
                job_.training().pipeline_schedule != PipelineSchedule::gpipe) {
    for (int chunk = rank.members().stage; chunk + 1 < std::ssize(cuts);
         chunk += job_.layout.stages) {
      const Layers layers = layers_of(rank, cuts, chunk);
      Autograd autograd(rank, {});
      const Run forward = rank.rehearse([&] { replica_.forward(autograd, layers, {}); });
      chunks_.push_back(
          {layers, forward, rank.rehearse([&] { replica_.backward(autograd, layers, {}); })});
    }
  }

  void run(std::span<const Turn> turns) {
    rank_.begin("forward");
    TaskId sending = no_id;
    for (const Turn& turn : turns) {
      exchange(sending, messages_.needed_by(turn));
      take(turn);
      sending = messages_.sent_after(turn);
    }
    exchange(sending, no_id);
    replica_.finish_reduction({.last = true});
    const int stage = rank_.members().stage;
    if (stage == 0 || stage + 1 == job_.layout.stages) meet({messages_.tied_gradients()});
    replica_.update();
  }

 private:
  /// With the kernels of a pass that neither gathers weights nor reduces gradients.
  struct Chunk {
    Layers layers;
    Run forward;
    Run backward;
  };

  void post(TaskId message) {
    if (message == no_id) return;
    rank_.python(rank_.parameters().collective_launch);
    rank_.schedule().order(rank_.record(), message);
  }

  void meet(std::initializer_list<TaskId> messages) {
    for (const TaskId message : messages)
      rank_.python(message == no_id ? 0 : rank_.parameters().collective_launch);
    const TaskId here = rank_.record();
    for (const TaskId message : messages) {
      if (message == no_id) continue;
      rank_.schedule().order(here, message);
      rank_.block(message);
    }
  }

  void exchange(TaskId sending, TaskId needed) {
    if (blocks_) return meet({sending, needed});
    post(sending);
    rank_.wait(needed);
  }

  void take(const Turn& turn) {
    const Chunk& chunk = chunks_[turn.chunk / job_.layout.stages];
    const int micro_batches = rank_.step().micro_batches();
    const Pass pass{.first = turn.micro_batch == 0, .last = turn.micro_batch + 1 == micro_batches};
    // GPipe keeps the activations of all passes, also of those that are not laid out.
    const bool keeps_all = job_.training().pipeline_schedule == PipelineSchedule::gpipe;
    const Bytes skipped =
        chunk.forward.growth * (keeps_all ? *job_.training().grad_accum - micro_batches : 0);
    Autograd autograd(rank_, pass);

    rank_.begin(turn.backward ? "backward" : "forward");
    if (turn.chunk == 0 && !turn.backward) feed(rank_);
    if (!turn.backward && pass.first) {
      rank_.allocate(skipped, Held::activations);
      replica_.forward(autograd, chunk.layers, pass);
    } else if (turn.backward && pass.last) {
      rank_.release(skipped, Held::activations);
      rank_.rehearse([&] { replica_.forward(autograd, chunk.layers, {}); });  // For what it keeps.
      replica_.backward(autograd, chunk.layers, pass);
    } else {
      rank_.launch(turn.backward ? chunk.backward : chunk.forward, Held::activations);
    }
    scales_.agree(pass);
  }

  Rank& rank_;
  const Job& job_;
  const PipelineMessages& messages_;
  Cost held_;
  Replica replica_;
  Fp8Scales scales_;
  bool blocks_;
  std::vector<Chunk> chunks_;
};

}  // namespace

void run_pipeline(Step& step) {
  const Job& job = step.job();
  const ModelCost& model = step.ranks().front().model();
  const std::vector<int> cuts = pipeline_cuts(job, model);
  std::vector<Bytes> sizes;
  sizes.reserve(cuts.size());
  for (const int end : std::span(cuts).subspan(1))
    sizes.push_back(model.layers()[end - 1]->layer->output);

  std::vector<std::vector<Turn>> turns;
  turns.reserve(job.layout.stages);
  for (int stage = 0; stage < job.layout.stages; ++stage)
    turns.push_back(
        turns_of(stage, job.layout, *job.training().pipeline_schedule, step.micro_batches()));

  const PipelineMessages messages(step, sizes, turns);
  for (Rank& rank : step.ranks()) Stage(rank, cuts, messages).run(turns[rank.members().stage]);
}

}  // namespace stepsim::sim
