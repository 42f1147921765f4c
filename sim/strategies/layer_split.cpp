// device_map="auto" (accelerate/utils/modeling.py). Whole layers are dealt to the GPUs in order, so
// that their weights are shared out by each GPU's memory. One batch passes through them in turn, so
// only one GPU works at a time.

#include "sim/strategies/autograd.hpp"
#include "sim/strategies/optimizer.hpp"
#include "sim/strategies/strategies.hpp"

namespace stepsim::sim {
namespace {

/// The GPU of each layer.
std::vector<int> deal_layers(const Step& step) {
  const ModelCost& model = step.ranks().front().model();
  Bytes all_memory;
  for (const Rank& rank : step.ranks()) all_memory += rank.timer().gpu().memory;

  std::vector<int> homes;
  int gpu = 0;
  Bytes dealt;
  Bytes memory = step.ranks().front().timer().gpu().memory;
  for (const LayerCost* layer : model.layers()) {
    const bool full = (dealt + layer->stored / 2) / model.total().stored > memory / all_memory;
    if (full && !homes.empty() && gpu + 1 < std::ssize(step.ranks())) {
      memory += step.ranks()[++gpu].timer().gpu().memory;
    }
    homes.push_back(gpu);
    dealt += layer->stored;
  }
  if (step.job().workload.tied_parameters > 0) homes.back() = 0;  // With the weight that it shares.
  return homes;
}

/// Hands `bytes`, and the one Python thread, from one GPU to the next.
void hand_over(Rank& from, Rank& to, Bytes bytes) {
  if (&from == &to) return;
  const TaskId copied =
      from.peer_copy(PeerCopy::send, to.members().gpus.front(), bytes, from.record());
  to.block(from.now());
  to.wait(copied);
}

void run_pass(Step& step, const std::vector<int>& homes, const Pass& pass) {
  const std::span<Rank> ranks = step.ranks();
  std::vector<Autograd> autograds;
  for (Rank& rank : ranks) autograds.emplace_back(rank, pass);
  begin_pass(ranks.front(), pass);
  for (Rank& rank : ranks.subspan(1)) rank.begin(pass);

  const auto layer_at = [&](std::size_t i) -> const LayerCost& {
    return *ranks[homes[i]].model().layers()[i];
  };
  for (std::size_t i = 0; i < homes.size(); ++i) {
    if (i > 0) hand_over(ranks[homes[i - 1]], ranks[homes[i]], layer_at(i - 1).layer->output);
    if (step.job().has_reference_pass()) autograds[homes[i]].reference_forward(layer_at(i));
    autograds[homes[i]].forward(layer_at(i));
  }
  for (Rank& rank : ranks) rank.begin("backward");
  for (std::size_t i = homes.size(); i-- > 0;) {
    autograds[homes[i]].begin_backward(layer_at(i));
    ranks[homes[i]].launch(layer_at(i).backward);
    autograds[homes[i]].accumulate(layer_at(i));
    if (i > 0) hand_over(ranks[homes[i]], ranks[homes[i - 1]], layer_at(i - 1).layer->output);
  }
  for (Autograd& autograd : autograds) autograd.finish();
}

}  // namespace

void run_layer_split(Step& step) {
  const std::vector<int> homes = deal_layers(step);
  for (const Pass& pass : step.passes()) run_pass(step, homes, pass);

  const TaskId all_gradients = step.ranks().front().record();
  TaskId thread_free = step.ranks().front().now();
  for (Rank& rank : step.ranks()) {
    Cost own;
    for (std::size_t i = 0; i < homes.size(); ++i) {
      if (homes[i] == rank.members().gpus.front()) own += *rank.model().layers()[i];
    }
    const Update update = update_of(step.job(), own);
    rank.holdings.weights = own.stored * step.job().model_copies();
    rank.holdings.optimizer = state_of(step.job(), update);
    rank.block(thread_free);
    rank.wait(all_gradients);
    update_on_gpu(rank, update);
    rank.release(own.gradients, Held::gradients);
    thread_free = rank.now();
  }
}

}  // namespace stepsim::sim
