#include "planner/search/batches.hpp"

#include <algorithm>
#include <cmath>

#include "core/reversed.hpp"
#include "planner/search/splits.hpp"

namespace stepsim::planner {

Batches::Batches(const Scenario& scenario)
    : rank_sizes_(rank_sizes_of(scenario)),
      samples_of_a_rank_(1.0 * *scenario.training.micro_batch * *scenario.training.grad_accum) {}

std::vector<double> Batches::units(int gpus) const {
  std::vector<double> least;
  for (const double size : reversed(rank_sizes_)) {
    if (std::fmod(gpus, size) == 0) least.push_back(gpus / size * samples_of_a_rank_);
  }
  return least;
}

bool Batches::reach(int gpus, Range<double> global_batch) const {
  return std::ranges::any_of(units(gpus), [&](double unit) {
    return std::floor(global_batch.high / unit) * unit >= global_batch.low;
  });
}

double Batches::most_gpus(double global_batch) const { return rank_sizes_.back() * global_batch; }

}  // namespace stepsim::planner
