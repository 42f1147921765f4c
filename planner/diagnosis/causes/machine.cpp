#include <fmt/format.h>

#include <algorithm>

#include "core/quantity_text.hpp"
#include "planner/diagnosis/causes/causes.hpp"

namespace stepsim::planner::diagnosis {
namespace {

/// Below this share of the step, PCIe is what more GPUs cost.
constexpr double least_pcie_wait = 0.2;

/// More samples between two exchanges.
void offer_larger_batch(const Subject& job, Lead& lead) {
  const Training& training = job.training();
  if (degrees_of(training).tensor > 1) return;  // Its traffic grows with the samples.
  const bool by_passes = !gathers_weights(training) && training.strategy != Strategy::zero2 &&
                         training.sync_every_pass != true;
  for (const int factor : {4, 2}) {
    Scenario scenario = job.stated();
    Setting<int>& key = by_passes ? scenario.training.grad_accum : scenario.training.micro_batch;
    key = *key * factor;
    auto larger = fastest(job, {scenario});
    if (!larger) continue;
    std::string fix = fmt::format(
        "Put more samples in a step, with {} of {}. This changes the global batch from {} to {}.",
        by_passes ? "an accumulation" : "a micro-batch", *key,
        count_text(job.result().global_batch), count_text(larger->result.global_batch));
    lead.offer(std::move(larger), std::move(fix), Price::learning);
    return;
  }
}

void add_pcie_bound(const Subject& job, Leads& leads) {
  const Cluster& cluster = job.cluster();
  const Result& result = job.result();
  if (*cluster.gpus_per_node == 1 || is_one_process(job.training()) ||
      offloads_state(job.training()) || job.idle_share(Cause::pcie) < least_pcie_wait)
    return;
  Lead lead{"pcie-bound", Weight::waste,
            fmt::format("Each GPU computes for {} a step, and sends {} over PCIe{}. It waits for "
                        "that {} of the step.",
                        text_of(result.gpu_busy), text_of(result.traffic[Cause::pcie]),
                        cluster.p2p == false ? " through host memory" : "",
                        share_text(job.idle_share(Cause::pcie)))};
  if (const auto alone = *cluster.nodes == 1 ? on_gpus(job, 1, 1) : std::nullopt)
    lead.offer(fastest(job, {*alone}),
               fmt::format("Use one GPU{}.", adjustments_text(job, *alone)));
  offer_larger_batch(job, lead);
  if (cluster.gpu_at(0).nvlink == NvlinkKind::pairs && cluster.nvlink == Nvlink{}) {
    Scenario bridged = job.stated();
    bridged.cluster.nvlink = Nvlink{NvlinkKind::pairs};
    lead.offer(fastest(job, {bridged}), "Add an NVLink bridge, which joins one pair of cards.",
               Price::hardware);
  }
  leads.push_back(std::move(lead));
}

void add_slow_slot(const Subject& job, Leads& leads) {
  const Cluster& cluster = job.cluster();
  const auto width = [](PcieSlot slot) { return slot.lanes << slot.generation; };
  const PcieSlot narrowest = std::ranges::min(*cluster.pcie, {}, width);
  // Lanes are a matter of the slot; another generation would take another host.
  const PcieSlot full{std::ranges::max(*cluster.pcie, {}, &PcieSlot::generation).generation, 16};
  if (narrowest == full) return;
  Scenario scenario = job.stated();
  scenario.cluster.pcie = {full};
  scenario.cluster.gpus_per_node = *cluster.gpus_per_node;
  Lead lead{
      "slow-slot", Weight::waste,
      fmt::format("A card sits in a PCIe {}.0 x{} slot, through which it moves {} a step.{}",
                  narrowest.generation, narrowest.lanes, text_of(job.result().traffic[Cause::pcie]),
                  cluster.gpus() > 1 ? " One narrow slot slows all the GPUs." : "")};
  lead.offer(fastest(job, {scenario}),
             fmt::format("Give every card a PCIe {}.0 x16 slot.", full.generation),
             Price::hardware);
  leads.push_back(std::move(lead));
}

void add_weak_gpu(const Subject& job, Leads& leads) {
  const Cluster& cluster = job.cluster();
  const Gpu& best = *std::ranges::max_element(*cluster.gpu, {}, &Gpu::fp16);
  const Gpu& worst = *std::ranges::min_element(*cluster.gpu, {}, &Gpu::fp16);
  Scenario scenario = job.stated();
  Lead lead{"bad-gpu", Weight::waste};
  if (best.name != worst.name) {
    scenario.cluster.gpu = {best};
    scenario.cluster.gpus_per_node = *cluster.gpus_per_node;
    lead.evidence = fmt::format("The cards are unlike, and in every step the {} waits for the {}.",
                                best.name, worst.name);
  } else if (cluster.slow_gpu.value_or(1) < 1) {
    scenario.cluster.slow_gpu = Setting<double>{};
    lead.evidence = fmt::format("One GPU runs at {} of the others' speed, and all wait for it.",
                                share_text(*cluster.slow_gpu));
  } else {
    return;
  }
  lead.offer(fastest(job, {scenario}),
             *cluster.nodes > 1 && best.name == worst.name
                 ? "Replace the slow card, or run without its node (Slurm: --exclude). `stepsim "
                   "doctor` on each node finds it."
                 : "Replace the slow card, so that all are alike.",
             Price::hardware);
  leads.push_back(std::move(lead));
}

void add_power_limit(const Subject& job, Leads& leads) {
  const Watts rated = job.cluster().gpu_at(0).power;
  if (job.cluster().power_limit.value_or(rated) >= rated) return;
  Scenario scenario = job.stated();
  scenario.cluster.power_limit = rated;
  Lead lead{"power-limit", Weight::tuning,
            fmt::format("The GPUs are held to {} of their rated {}.",
                        text_of(*job.cluster().power_limit), text_of(rated))};
  lead.offer(
      fastest(job, {scenario}),
      fmt::format("If supply and cooling allow, run `sudo nvidia-smi -pl {:.0f}`.", rated.value()),
      Price::hardware);
  leads.push_back(std::move(lead));
}

}  // namespace

void add_machine_leads(const Subject& job, Leads& leads) {
  for (const auto add : {add_pcie_bound, add_slow_slot, add_weak_gpu, add_power_limit})
    add(job, leads);
}

}  // namespace stepsim::planner::diagnosis
