// nn.DataParallel (torch/nn/parallel/data_parallel.py). In every pass, and one after the other: GPU
// 0 broadcasts all weights, frozen ones too; Python copies every module for every GPU; threads that
// share the interpreter's lock run forward; all outputs are gathered on GPU 0; backward runs; the
// gradients are summed onto GPU 0, which alone holds the optimizer.

#include <algorithm>

#include "core/reversed.hpp"
#include "sim/strategies/autograd.hpp"
#include "sim/strategies/optimizer.hpp"
#include "sim/strategies/strategies.hpp"

namespace stepsim::sim {
namespace {

constexpr Bytes coalescing_buffer = 10 * mib;

/// Flattens tensors into buffers and sends each along the chain of GPUs. NCCL's reduce runs the
/// same chain as its broadcast, the other way.
void send_coalesced(Rank& rank, Bytes bytes, double tensors) {
  const double calls = calls_for(bytes, coalescing_buffer, tensors);
  rank.elementwise(2 * bytes, calls);
  rank.wait(
      rank.collective({{rank.job().gpus()}, CollectiveOp::broadcast, bytes, calls}, rank.record()));
}

void run_pass(Step& step, const Pass& pass) {
  Rank& first = step.ranks().front();
  const std::span<Rank> others = step.ranks().subspan(1);
  const Cost& model = first.model().total();
  const int gpus = step.job().gpus();
  const Bytes output = first.model().layers().back()->layer->output;

  begin_pass(first, pass);
  for (Rank& rank : others) {
    rank.begin(pass);
    rank.allocate(model.stored);
    rank.wait(rank.peer_copy(PeerCopy::receive, 0, step.job().workload.input, first.now()));
  }
  for (Rank& rank : step.ranks()) send_coalesced(rank, model.stored, model.tensors);
  first.python(model.module_calls * gpus * step.parameters().replica_launch);
  for (Rank& rank : others) rank.block(first.now());

  std::vector<Autograd> autograds;
  for (Rank& rank : step.ranks()) {
    rank.share_interpreter(true);
    autograds.emplace_back(rank, Pass{.first = true}).forward_all();
    rank.share_interpreter(false);
  }
  for (Rank& rank : others) {
    first.block(rank.now());
    first.wait(rank.peer_copy(PeerCopy::send, 0, output, rank.record()));
  }
  first.allocate(gpus * output);
  first.elementwise(2 * gpus * output);

  const TaskId gathered = first.record();
  const TaskId joined = first.now();
  auto autograd = autograds.begin();
  for (Rank& rank : step.ranks()) {
    rank.begin("backward");
    rank.block(joined);
    rank.wait(gathered);
    for (const LayerCost* layer : reversed(rank.model().layers())) {
      autograd->begin_backward(*layer);
      rank.launch(layer->backward);
      autograd->accumulate(*layer);
    }
    autograd++->finish();
    send_coalesced(rank, model.gradients, model.trainable_tensors);
  }
  first.use_briefly(model.gradients);
  Autograd(first, pass).accumulate(model);
  for (Rank& rank : step.ranks()) rank.release(model.gradients, Held::gradients);
  first.release(gpus * output);
  for (Rank& rank : others) rank.release(model.stored);
}

}  // namespace

void run_data_parallel(Step& step) {
  Rank& first = step.ranks().front();
  const Cost& model = first.model().total();
  const Update update = update_of(step.job(), model);
  first.holdings.weights = model.stored * step.job().model_copies();
  first.holdings.optimizer = state_of(step.job(), update);

  for (const Pass& pass : step.passes()) run_pass(step, pass);
  update_on_gpu(first, update);
  first.release(model.gradients, Held::gradients);
}

}  // namespace stepsim::sim
