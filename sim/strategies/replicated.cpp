// Every rank is a replica of the whole model, or of its part of each layer.

#include "sim/strategies/fp8_scales.hpp"
#include "sim/strategies/replica.hpp"
#include "sim/strategies/strategies.hpp"

namespace stepsim::sim {

void run_replicated(Rank& rank) {
  Replica replica(rank, rank.model().total());
  Fp8Scales scales(rank, rank.model().total());
  for (const Pass& pass : rank.step().passes()) {
    begin_pass(rank, pass);
    Autograd autograd(rank, pass);
    replica.forward(autograd, rank.model().layers(), pass);
    scales.agree(pass);
    rank.begin("backward");
    replica.backward(autograd, rank.model().layers(), pass);
    scales.agree(pass);
    replica.finish_reduction(pass);
  }
  replica.update();
}

}  // namespace stepsim::sim
