#include "planner/search/caution.hpp"

#include "estimate/scope.hpp"
#include "planner/search/space.hpp"

namespace stepsim::planner {
namespace {

constexpr int fewest_lanes = 4;
constexpr double slow_ram_share = 2.0 / 3;

}  // namespace

std::optional<Cluster> with_narrow_slots(const Result& result) {
  Cluster cluster = result.scenario.cluster;
  if (cluster.pcie.stated() || !estimate::is_within(Scope::desktop_slots, result))
    return std::nullopt;
  cluster.pcie = std::vector<PcieSlot>{{cluster.pcie->front().generation, fewest_lanes}};
  return cluster;
}

Scenario on_a_slow_host(const Result& result, bool doubts_slots) {
  Scenario slow = result.scenario;
  if (doubts_slots) slow.cluster = with_narrow_slots(result).value_or(slow.cluster);
  if (!slow.cluster.ram_speed.stated())
    slow.cluster.ram_speed = *slow.cluster.ram_speed * slow_ram_share;
  return slow;
}

std::optional<Scenario> as_the_trainer_runs(const Scenario& completed) {
  const Training& training = completed.training;
  const Backend backend =
      Layout{*training.strategy, *training.offload.optimizer, *training.offload.params}.backend();
  if (training.framework != Framework::hf_trainer || backend == Backend::deepspeed ||
      backend == Backend::fsdp || trains_adapters(training) ||
      (training.precision != Precision::bf16 && training.precision != Precision::fp16)) {
    return std::nullopt;
  }
  Scenario real = completed;
  real.training.precision =
      training.precision == Precision::bf16 ? Precision::bf16_amp : Precision::fp16_amp;
  return real;
}

std::optional<Settings> with_fp32_adapters(Settings settings, const Training& training) {
  const Backend backend = settings.layout.backend();
  if (training.framework != Framework::hf_trainer || !trains_adapters(training) ||
      backend == Backend::pytorch || backend == Backend::one_process)
    return std::nullopt;
  settings.layout = {Strategy::ddp};
  return settings;
}

}  // namespace stepsim::planner
