#include "planner/compare/tuner.hpp"

#include <algorithm>
#include <cmath>
#include <variant>

#include "core/error.hpp"
#include "core/keys.hpp"
#include "planner/search.hpp"
#include "planner/search/batches.hpp"
#include "planner/search/space.hpp"
#include "sim/simulate.hpp"

namespace stepsim::planner {
namespace {

constexpr double usual_text_batch = 64;
constexpr double usual_image_batch = 256;
constexpr double as_good = 0.01;

bool is_stated(const Key& key) { return key.has_value() && !key.assumed(); }

/// States in `to` the training keys that `from` states and `wanted(key of to)` picks.
void copy_settings(Scenario from, Scenario& to, const auto& wanted) {
  const std::vector<Key> sources = keys_of(from);
  const std::vector<Key> targets = keys_of(to);
  for (std::size_t index = 0; index < targets.size(); ++index) {
    const Key& source = sources[index];
    if (!source.name.starts_with("training.") || !is_stated(source) || !wanted(targets[index]))
      continue;
    std::visit([&]<class T>(T* target) { *target = *std::get<T*>(source.setting); },
               targets[index].setting);
  }
}

Scenario with_method(Scenario scenario, std::optional<Method> method) {
  if (!method) return scenario;
  Training& training = scenario.training;
  if (method == Method::full) {
    training.peft = {};
  } else {
    training.peft.method = PeftMethod::lora;
  }
  training.quantization = Training{}.quantization;
  if (method == Method::qlora) training.quantization = Quantization::nf4;
  return scenario;
}

/// The side without the settings that a search may choose.
Scenario opened(const Alternative& side, std::optional<Method> method) {
  Scenario open = with_method(without_tuning(side.scenario), method);
  copy_settings(side.scenario, open, [&](const Key& key) {
    return std::ranges::any_of(side.keys, [&](const std::string& named) {
      return key.name == named || key.name.starts_with(named + '.');
    });
  });
  return open;
}

int gpus_of(const Scenario& scenario, const Parameters& parameters) {
  return sim::simulate(scenario, parameters).scenario.cluster.gpus();
}

double replicas(const Training& training, int gpus) {
  if (training.strategy == Strategy::layer_split) return 1;
  return gpus / degrees_of(training).gpus_per_rank();
}

Range<double> batches_near(double wanted, const Scenario& open, int gpus) {
  const Training& training = open.training;
  const double unit = replicas(training, gpus) * *training.micro_batch * *training.grad_accum;
  const bool splits_to_it = searches_degrees(open) && Batches(open).reach(gpus, {wanted, wanted});
  if (splits_to_it) return {wanted, wanted};
  if (training.micro_batch.stated() && training.grad_accum.stated()) return {unit, unit};
  if (std::fmod(wanted, unit) == 0) return {wanted, wanted};
  return {wanted, std::max(1.25 * wanted, unit * std::ceil(wanted / unit))};
}

Scenario leanest(Scenario scenario, double global_batch, int gpus) {
  Training& training = scenario.training;
  const auto choose = []<class T>(Setting<T>& setting, T value) {
    if (!setting.stated()) setting = value;
  };
  const double copies = replicas(training, gpus);
  const bool whole_model = copies == gpus;
  if (whole_model && !training.strategy.stated() && training.quantization == Quantization::none) {
    training.strategy = Strategy::zero3;
    choose(training.offload.optimizer, OffloadTarget::cpu);
    choose(training.offload.params, OffloadTarget::cpu);
  } else if (whole_model && gpus > 1) {
    choose(training.strategy, Strategy::fsdp);
  }
  choose(training.checkpointing, Checkpointing{1});
  choose(training.micro_batch, 1);
  choose(training.grad_accum,
         static_cast<int>(std::ceil(global_batch / copies / *training.micro_batch)));
  return scenario;
}

double fullness(const Result& result) { return result.memory.needed / result.memory.capacity; }

std::optional<Result> if_it_fits(const Scenario& scenario, const Parameters& parameters) {
  try {
    Result result = sim::simulate(scenario, parameters);
    if (result.fits()) return result;
  } catch (const InputError&) {  // Borrowed settings need not suit these GPUs.
  }
  return std::nullopt;
}

}  // namespace

CommonBatch common_batch(const Scenario& baseline, std::span<const Alternative> alternatives,
                         const Parameters& parameters) {
  const Result result = sim::simulate(baseline, parameters);
  if (baseline.training.micro_batch.stated() || baseline.training.grad_accum.stated())
    return {result.global_batch};
  int most_gpus = result.scenario.cluster.gpus();
  for (const Alternative& side : alternatives)
    most_gpus = std::max(most_gpus, gpus_of(side.scenario, parameters));
  double samples = result.tokens_per_second ? usual_text_batch : usual_image_batch;
  while (samples < most_gpus) samples *= 2;
  return {samples, true};
}

Scenario SideTuner::best(const Alternative& side, const Progress& progress) const {
  const Scenario open = opened(side, method);
  const int gpus = gpus_of(side.scenario, parameters);
  const Range<double> batches = batches_near(global_batch, open, gpus);
  const std::optional<Scenario> found = best_settings(open, batches, parameters, progress);

  // The user's own settings need no headroom, and may lie between those that are searched.
  Scenario stated = with_method(side.scenario, method);
  std::optional<Result> own = if_it_fits(stated, parameters);
  if (own && !method && !stated.training.grad_accum.stated() &&
      std::fmod(batches.low, own->global_batch) == 0 && batches.low > own->global_batch) {
    stated.training.grad_accum = static_cast<int>(batches.low / own->global_batch);
    own = if_it_fits(stated, parameters);
  }
  if (own && own->global_batch >= batches.low && own->global_batch <= batches.high &&
      (!found || own->samples_per_second >= sim::simulate(*found, parameters).samples_per_second))
    return stated;
  if (found) return with_settings_of(side, *found);
  if (!searches_degrees(open)) return leanest(open, global_batch, gpus);
  const std::optional<Scenario> least = leanest_settings(open, batches, parameters);
  return least ? with_settings_of(side, *least) : stated;
}

Alternative SideTuner::best_beside(Alternative side, const Scenario& tuned_baseline,
                                   const Progress& progress) const {
  Scenario borrowed = with_settings_of(side, tuned_baseline);
  side.scenario = best(side, progress);
  const std::optional<Result> there = if_it_fits(tuned_baseline, parameters);
  const std::optional<Result> here = if_it_fits(borrowed, parameters);
  const auto is_alone = [](const Result& result) { return result.scenario.cluster.gpus() == 1; };
  if (!there || !here || is_alone(*here) != is_alone(*there) ||
      here->global_batch != there->global_batch ||
      fullness(*here) > (1 + as_good) * fullness(*there))
    return side;

  const double searched = sim::simulate(side.scenario, parameters).samples_per_second;
  if (here->samples_per_second >= (1 - as_good) * searched) {
    side.scenario = std::move(borrowed);
  } else {
    side.fallback = std::move(borrowed);
  }
  return side;
}

Scenario SideTuner::with_settings_of(const Alternative& side, Scenario other) const {
  Scenario scenario = opened(side, method);
  copy_settings(std::move(other), scenario, [](const Key& key) { return !is_stated(key); });
  return scenario;
}

std::vector<Method> methods_for(const Scenario& scenario, const Parameters& parameters) {
  const Result result = sim::simulate(scenario, parameters);
  if (!result.scenario.training.attention.has_value()) return {Method::full};
  if (!result.tokens_per_second) return {Method::lora, Method::full};
  return {Method::qlora, Method::lora, Method::full};
}

}  // namespace stepsim::planner
