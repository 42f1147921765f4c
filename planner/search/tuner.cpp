#include "planner/search/tuner.hpp"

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

constexpr std::size_t round_size = 4;
constexpr std::size_t exhaustive_round_size = 64;
/// Sums of the same times in another order differ in their last digits.
constexpr double rounding = 1e-9;

/// Candidates with one key have the same layers, and without a split the same floor. Among uneven
/// texts, the length of a batch depends on the passes and on the ranks that a pipeline leaves.
auto floor_key(const Settings& settings, bool uneven_texts) {
  const Layout& layout = settings.layout;
  const Split& split = layout.split;
  const bool is_split = split.degrees().split_the_model();
  return std::tuple(layout.backend(), settings.checkpointing.share_of_layers,
                    settings.checkpointing.selective, settings.micro_batch, split.tensor,
                    split.context, split.context_method, split.expert,
                    uneven_texts ? split.pipeline.stages : std::min(split.pipeline.stages, 2),
                    uneven_texts || !is_split ? settings.grad_accum : 0,
                    is_split ? std::tuple(layout.strategy, layout.optimizer, layout.params)
                             : std::tuple(Strategy{}, OffloadTarget{}, OffloadTarget{}));
}

/// Samples a second, as a candidate is ranked, if a step takes no more than `step`.
double most_rate_of(const Layout& layout, double samples, Seconds step) {
  return samples / step.value() * (1 + rounding) /
         (1 + (layout.offloads() ? least_gain_of_offload : 0));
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
          [&](const Scenario& scenario) { return sim::floor_of(scenario, parameters); },
          [&](const Scenario& scenario, std::span<const sim::Pipelining> variants) {
            return sim::split_floors_of(scenario, parameters, variants);
          }};
}

Simulator simulator_with(const estimate::Trial& base, const estimate::Evidence& evidence) {
  return {[&](const Scenario& scenario) { return base.variant(scenario).at(evidence.likeliest); },
          [&](const Scenario& scenario) {
            const auto [moved, parameters] = base.variant(scenario).moved(evidence.likeliest);
            return sim::floor_of(moved, parameters);
          },
          [&](const Scenario& scenario, std::span<const sim::Pipelining> variants) {
            const auto [moved, parameters] = base.variant(scenario).moved(evidence.likeliest);
            return sim::split_floors_of(moved, parameters, variants);
          }};
}

Tuner::Tuner(Scenario scenario, const SearchRules& rules, const Simulator& simulator,
             const Filter& admits)
    : scenario_(std::move(scenario)), rules_(&rules), simulator_(&simulator) {
  const std::vector<Settings> all = candidates_of(scenario_, rules.global_batch);
  candidates_.reserve(all.size());
  for (const Settings& settings : all) {
    if (!admits || admits(settings)) candidates_.push_back({.settings = settings});
  }
  bound();
}

void Tuner::bound_whole(std::span<Candidate* const> alike) const {
  std::optional<sim::Floor> floor;
  Seconds with_casts;
  for (Candidate* const candidate : alike) {
    const Settings& settings = candidate->settings;
    try {
      if (!floor) {
        if (const auto plain = with_fp32_adapters(settings, scenario_.training))
          with_casts = simulator_->floor(scenario_of(*plain)).pass;
        floor = simulator_->floor(scenario_of(settings));
      }
    } catch (const InputError&) {
      continue;
    }
    const double samples = 1.0 * settings.micro_batch * scenario_.cluster.gpus();
    const Seconds pass = std::max(floor->pass, with_casts);
    candidate->spared_casts = settings.grad_accum * (pass - floor->pass);
    candidate->most_rate = most_rate_of(settings.layout, samples, pass);
    // Whatever else the GPU holds has a reserve no smaller than these have.
    const Bytes held = least_held(*floor, settings.layout, scenario_.cluster, scenario_.training);
    candidate->least_memory = with_reserve(held + floor->activations, held, rules_->headroom);
  }
}

void Tuner::bound_split(std::span<Candidate* const> alike) const {
  std::vector<sim::Pipelining> variants;
  variants.reserve(alike.size());
  for (const Candidate* const candidate : alike) {
    const Layout& layout = candidate->settings.layout;
    variants.push_back(
        {layout.split.pipeline, candidate->settings.grad_accum, layout.overlap_comm});
  }
  std::vector<sim::SplitFloor> floors;
  for (std::size_t index = 0; index < alike.size() && floors.empty(); ++index) {
    Settings plain = alike[index]->settings;
    plain.layout.overlap_comm.reset();
    try {
      floors = simulator_->split_floors(scenario_of(plain), variants);
    } catch (const InputError&) {
      continue;  // A stated key rules this one out.
    }
  }
  for (std::size_t index = 0; index < floors.size(); ++index) {
    Candidate& candidate = *alike[index];
    const auto& [layout, checkpointing, micro_batch, passes] = candidate.settings;
    const auto& [step, needed, held] = floors[index];
    candidate.most_rate =
        most_rate_of(layout, 1.0 * micro_batch * passes * layout.ranks(scenario_), step);
    candidate.least_memory = with_reserve(needed, held, rules_->headroom);
  }
}

void Tuner::bound() {
  const bool uneven_texts = scenario_.data.lengths.mean.has_value();
  std::map<decltype(floor_key({}, false)), std::vector<Candidate*>> alike;
  for (Candidate& candidate : candidates_)
    alike[floor_key(candidate.settings, uneven_texts)].push_back(&candidate);
  tbb::parallel_for_each(alike, [&](const auto& entry) {
    const bool is_split = entry.second.front()->settings.layout.split.degrees().split_the_model();
    is_split ? bound_split(entry.second) : bound_whole(entry.second);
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
    const auto rate_of = [&](const Result& each) {
      return each.global_batch / (each.step_time + candidate.spared_casts).value();
    };
    candidate.rate = rate_of(result);
    if (candidate.settings.layout.offloads()) {
      const double slow =
          rate_of(simulator_->simulate(on_a_slow_host(result, rules_->doubts_slots)));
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

  while (true) {
    double fastest = 0;
    for (const Candidate* const candidate : open) fastest = std::max(fastest, candidate->rate);
    const auto ties = [&](double rate) { return rate > 0 && rate * (1 + plan_tie) >= fastest; };
    const auto leader = std::ranges::find_if(open, ties, &Candidate::rate);
    const double to_beat = leader == open.end() ? 0 : (*leader)->rate * (1 + plan_tie);

    std::vector<Candidate*> round;
    const auto take = [&](std::span<Candidate* const> from, const auto& matters) {
      for (Candidate* const candidate : from) {
        if (!candidate->simulated && matters(candidate->most_rate)) round.push_back(candidate);
        if (round.size() == (prunes ? round_size : exhaustive_round_size)) break;
      }
    };
    take(by_bound, [&](double most) { return !prunes || most > to_beat; });
    if (round.empty()) take({open.begin(), leader}, ties);
    if (round.empty())
      return leader == open.end() ? std::nullopt : std::optional((*leader)->settings);
    rules_->poll();
    tbb::parallel_for_each(round, [&](Candidate* candidate) { simulate(*candidate); });
  }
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
