#include "planner/search/tuner.hpp"

#include <tbb/parallel_for.h>
#include <tbb/parallel_for_each.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "core/error.hpp"
#include "planner/search/caution.hpp"
#include "planner/search/headroom.hpp"
#include "sim/simulate.hpp"

namespace stepsim::planner {
namespace {

constexpr std::size_t round_size = 8;
/// Sums of the same times in another order differ in their last digits.
constexpr double rounding = 1e-9;

/// Candidates with one key have one floor.
auto floor_key(const Settings& settings) {
  return std::tuple(settings.layout.backend(), settings.checkpointing.share_of_layers,
                    settings.checkpointing.selective, settings.micro_batch, settings.grad_accum);
}

/// The least of the weights and of the optimizer's state that stays on each GPU.
Bytes least_held(const sim::Floor& floor, const Layout& layout, const Cluster& cluster,
                 const Training& training) {
  const int gpus = cluster.gpus();
  if (layout.backend() == Backend::fsdp) {
    const int shards = layout.strategy == Strategy::hsdp
                           ? training.shard_group.value_or(*cluster.gpus_per_node)
                           : gpus;
    return layout.offloads() ? Bytes{} : (floor.weights + floor.optimizer) / shards;
  }
  const bool shards_state = layout.strategy >= Strategy::zero1;
  const Bytes state = layout.offloads() ? Bytes{} : floor.optimizer / (shards_state ? gpus : 1);
  if (layout.params != OffloadTarget::none) return state;
  return state + floor.weights / (layout.strategy == Strategy::zero3 ? gpus : 1);
}

Bytes largest_memory(const Cluster& cluster) {
  return cluster.gpu_memory.value_or(std::ranges::max(*cluster.gpu, {}, &Gpu::memory).memory);
}

}  // namespace

Simulator simulator_with(const Parameters& parameters) {
  return {[&](const Scenario& scenario) { return sim::simulate(scenario, parameters); },
          [&](const Scenario& scenario) { return sim::floor_of(scenario, parameters); }};
}

Tuner::Tuner(Scenario scenario, const SearchRules& rules, const Simulator& simulator)
    : scenario_(std::move(scenario)), rules_(&rules), simulator_(&simulator) {
  for (const Settings& settings : candidates_of(scenario_, rules.global_batch))
    candidates_.push_back({.settings = settings});
  bound();
}

void Tuner::bound() {
  std::map<decltype(floor_key({})), std::vector<Candidate*>> alike;
  for (Candidate& candidate : candidates_)
    alike[floor_key(candidate.settings)].push_back(&candidate);
  tbb::parallel_for_each(alike, [&](const auto& entry) {
    std::optional<sim::Floor> floor;
    for (Candidate* const candidate : entry.second) {
      const Settings& settings = candidate->settings;
      try {
        if (!floor) floor = simulator_->floor(scenario_of(settings));
      } catch (const InputError&) {
        continue;
      }
      const double samples = 1.0 * settings.micro_batch * scenario_.cluster.gpus();
      candidate->most_rate = samples / floor->pass.value() * (1 + rounding) /
                             (1 + (settings.layout.offloads() ? least_gain_of_offload : 0));
      // Whatever else the GPU holds has a reserve no smaller than these have.
      const Bytes held = least_held(*floor, settings.layout, scenario_.cluster, scenario_.training);
      candidate->least_memory = with_reserve(held + floor->activations, held, rules_->headroom);
    }
  });
}

void Tuner::simulate(Candidate& candidate) const {
  if (candidate.simulated) return;
  candidate.simulated = true;
  try {
    const Result result = simulator_->simulate(scenario_of(candidate.settings));
    if (!has_room(result, rules_->headroom)) return;
    const std::optional<Scenario> real = as_the_trainer_runs(result.scenario);
    if (real && !has_room(simulator_->simulate(*real), rules_->headroom)) return;
    candidate.rate = result.samples_per_second;
    if (candidate.settings.layout.offloads()) {
      const double slow = simulator_->simulate(on_a_slow_host(result)).samples_per_second;
      candidate.rate = std::min(candidate.rate, slow) / (1 + least_gain_of_offload);
    }
  } catch (const InputError&) {
    candidate.rate = 0;  // A stated key rules this candidate out.
  }
}

std::optional<Settings> Tuner::best(const Filter& filter) {
  const Bytes memory = largest_memory(scenario_.cluster);
  const bool prunes = !rules_->exhaustive;
  std::vector<Candidate*> open;
  for (Candidate& candidate : candidates_) {
    if (filter && !filter(candidate.settings)) continue;
    if (!prunes || (candidate.most_rate > 0 && candidate.least_memory <= memory))
      open.push_back(&candidate);
  }
  std::vector<Candidate*> by_bound = open;
  std::ranges::stable_sort(by_bound, std::greater{}, &Candidate::most_rate);

  double fastest = 0;
  const auto ties = [&](double rate) { return rate > 0 && rate * (1 + plan_tie) >= fastest; };
  for (std::size_t first = 0; first < by_bound.size(); first += round_size) {
    if (prunes && !ties(by_bound[first]->most_rate)) break;
    rules_->poll();
    const std::size_t end = std::min(first + round_size, by_bound.size());
    tbb::parallel_for(first, end, [&](std::size_t index) { simulate(*by_bound[index]); });
    for (std::size_t index = first; index < end; ++index)
      fastest = std::max(fastest, by_bound[index]->rate);
  }
  const auto simplest = std::ranges::find_if(open, ties, &Candidate::rate);
  return simplest == open.end() ? std::nullopt : std::optional((*simplest)->settings);
}

std::optional<Settings> Tuner::leanest(const Filter& filter) {
  const auto order = [](const Candidate& each) {
    return std::tuple(each.most_rate == 0, each.least_memory.value(), each.settings.micro_batch);
  };
  const Candidate* least = nullptr;
  for (const Candidate& candidate : candidates_) {
    if (filter && !filter(candidate.settings)) continue;
    // Of equals the last is taken: its knobs are set to save memory.
    if (!least || order(candidate) <= order(*least)) least = &candidate;
  }
  return least ? std::optional(least->settings) : std::nullopt;
}

std::size_t Tuner::simulated() const {
  return std::ranges::count(candidates_, true, &Candidate::simulated);
}

}  // namespace stepsim::planner
