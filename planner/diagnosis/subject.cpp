#include "planner/diagnosis/subject.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/plan.hpp"
#include "planner/search/headroom.hpp"
#include "planner/speedup.hpp"

namespace stepsim::planner::diagnosis {

Subject::Subject(Scenario scenario, Result result, const Facts& facts, const estimate::Trial& trial,
                 const estimate::Evidence& evidence)
    : stated_(std::move(scenario)),
      result_(std::move(result)),
      facts_(&facts),
      trial_(&trial),
      evidence_(&evidence) {}

std::optional<Result> Subject::simulate(const Scenario& changed) const {
  try {
    return trial_->variant(changed).at(evidence_->likeliest);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

Subject Subject::with(Scenario changed, Result result) const {
  return {std::move(changed), std::move(result), *facts_, *trial_, *evidence_};
}

Result Subject::estimate(const Scenario& changed) const {
  return estimate::respond(trial_->variant(changed), *evidence_).result;
}

Range<double> Subject::range_of(double speedup, const Scenario& changed) const {
  const estimate::Trial before = trial_->variant(stated_);
  const estimate::Trial after = trial_->variant(changed);
  return speedup_width({before, estimate::respond(before, *evidence_)},
                       {after, estimate::respond(after, *evidence_)}, *evidence_)
      .around(speedup);
}

bool Subject::has_room_for(const Scenario& changed, const Result& result) const {
  const MemoryUse& memory = result.memory;
  const Bytes host_limit = std::max(host_memory_limit(cluster()) / (1 + usual_headroom),
                                    result_.fits_host || runs() ? result_.memory.host : Bytes{});
  if (memory.host > host_limit) return false;
  // Where the log shows that this job ran out of memory, its need was underestimated.
  if (!runs() && result_.fits() && memory.needed > 0.7 * result_.memory.needed) return false;
  if (has_room_on_gpu(memory, usual_headroom)) return true;
  if (runs() && memory.needed <= 1.01 * result_.memory.needed) return true;
  return has_room_on_gpu(memory, usual_headroom / 2) && !estimate(changed).memory.borderline();
}

bool Subject::runs() const {
  const Symptoms& symptoms = facts_->symptoms;
  if (symptoms.find(Symptom::gpu_out_of_memory)) return false;
  return result_.fits() || std::ranges::any_of(facts_->observations, [&](const Observation& seen) {
           return changes_between(seen.scenario, stated_).empty();
         });
}

double Subject::idle_share(Cause cause) const {
  return std::min(result_.breakdown[cause], result_.step_time - result_.gpu_busy) /
         result_.step_time;
}

std::optional<std::string> Subject::setting_of(std::string_view variable) const {
  const auto found = facts_->files.environment.find(variable);
  if (found == facts_->files.environment.end()) return std::nullopt;
  const auto& [value, place] = found->second;
  return fmt::format("{} sets {}={}", place.empty() ? "The launcher" : place, variable, value);
}

double replicas(const Result& result) {
  const Training& training = result.scenario.training;
  return result.global_batch / *training.micro_batch / *training.grad_accum;
}

double useful_rate(const Result& result) {
  const bool repeated =
      result.scenario.data.sharded == false && !is_one_process(result.scenario.training);
  return result.samples_per_second / (repeated ? replicas(result) : 1);
}

bool is_one_process(const Training& training) {
  return training.strategy == Strategy::dp || training.strategy == Strategy::layer_split;
}

bool gathers_weights(const Training& training) {
  return training.strategy == Strategy::zero3 || training.strategy == Strategy::fsdp ||
         training.strategy == Strategy::hsdp;
}

std::string share_text(double share) {
  return fmt::format("{:.0f}%", std::clamp(std::floor(100 * share), 0.0, 99.0));
}

}  // namespace stepsim::planner::diagnosis
