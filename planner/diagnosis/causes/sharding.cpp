#include <fmt/format.h>

#include "core/quantity_text.hpp"
#include "planner/diagnosis/causes/causes.hpp"

namespace stepsim::planner::diagnosis {
namespace {

Bytes sent(const Result& result) {
  return result.traffic[Cause::nvlink] + result.traffic[Cause::pcie] +
         result.traffic[Cause::network];
}

void add_offload(const Subject& job, Leads& leads) {
  const Training& training = job.training();
  if (!offloads_state(training) && training.offload.activations == OffloadTarget::none) return;
  std::vector<Scenario> candidates{without_offload(job.stated())};
  if (training.offload.params != OffloadTarget::none && training.strategy == Strategy::zero3) {
    candidates.push_back(job.stated());
    candidates.back().training.offload.params = OffloadTarget::none;
  }
  if (training.strategy == Strategy::zero1 || training.strategy == Strategy::zero2)
    candidates.push_back(with_strategy(candidates.front(), Strategy::zero3));
  auto best = fastest_made_to_fit(job, candidates);
  if (!best) return;

  const Result& result = job.result();
  Lead lead{"cpu-offload", Weight::waste,
            fmt::format("Offload keeps on the host what the GPUs have room for. Each step waits {} "
                        "for the optimizer on the CPU, and {} for PCIe and the disks.",
                        text_of(result.breakdown[Cause::cpu_optimizer]),
                        text_of(result.breakdown[Cause::pcie] + result.breakdown[Cause::storage]))};
  const Training& changed = best->result.scenario.training;
  std::string fix = fmt::format(
      "{}{}{}. {}", offloads_state(changed) ? "Offload only the optimizer" : "Turn offload off",
      changed.strategy == *training.strategy ? "" : " under " + strategy_text(*changed.strategy),
      adjustments_text(job, best->scenario), room_text(*best));
  lead.offer(std::move(best), std::move(fix));
  leads.push_back(std::move(lead));
}

void add_sync_every_pass(const Subject& job, Leads& leads) {
  const Training& training = job.training();
  if (job.cluster().gpus() == 1 || *training.grad_accum == 1 || training.sync_every_pass != true ||
      training.strategy == Strategy::zero3)
    return;
  if (has_degrees(*training.framework) && !training.sync_every_pass.stated()) return;  // No switch.
  const bool by_stage = training.strategy == Strategy::zero2;
  Scenario once = by_stage ? with_strategy(job.stated(), Strategy::zero1) : job.stated();
  if (!by_stage) once.training.sync_every_pass = false;
  auto best = fastest(job, {once});
  if (!best) return;
  Lead lead{"sync-every-pass", Weight::waste,
            fmt::format("Accumulation saves no traffic here: {} averages the gradients after each "
                        "of the {} passes. Each GPU sends {} a step, where {} would do.",
                        by_stage ? "ZeRO-2" : "the loop", *training.grad_accum,
                        text_of(sent(job.result())), text_of(sent(best->result)))};
  std::string fix = by_stage ? "Use ZeRO-1, which averages them once a step. " + room_text(*best)
                             : "Run all passes but the last under `model.no_sync()`, or "
                               "`accelerator.accumulate(model)`.";
  lead.offer(std::move(best), std::move(fix));
  leads.push_back(std::move(lead));
}

void add_lower_stage(const Subject& job, Leads& leads) {
  auto best = fastest_made_to_fit(job, lower_stages(job));
  if (!best) return;
  const Training& training = job.training();
  Lead lead{"needless-sharding", Weight::waste,
            fmt::format("{} saves memory that the job can do without.",
                        strategy_text(*training.strategy))};
  if (gathers_weights(training))
    lead.evidence += " It gathers all weights, frozen ones too, again in every pass.";
  if (sent(job.result()) > 1.05 * sent(best->result)) {
    lead.evidence += fmt::format(" Each GPU sends {} a step, where {} would do.",
                                 text_of(sent(job.result())), text_of(sent(best->result)));
  }
  if (job.idle_share(Cause::launch) >= 0.1) {
    lead.evidence += fmt::format(" The GPU waits {} of the step for Python, its hooks included.",
                                 share_text(job.idle_share(Cause::launch)));
  }
  std::string fix = fmt::format("Use {}{}. {}", strategy_text(*best->scenario.training.strategy),
                                adjustments_text(job, best->scenario), room_text(*best));
  lead.offer(std::move(best), std::move(fix));
  leads.push_back(std::move(lead));
}

void add_overlap(const Subject& job, Leads& leads) {
  const Training& training = job.training();
  if (job.cluster().gpus() == 1) return;
  Scenario scenario = job.stated();
  Lead lead{"no-overlap", Weight::tuning};
  std::string fix;
  if (training.strategy == Strategy::zero3 &&
      (*training.max_reuse_distance == 0 || *training.max_live_parameters == 0 ||
       *training.prefetch_parameters == 0)) {
    scenario.training.max_reuse_distance = scenario.training.max_live_parameters = 1e9;
    if (*training.prefetch_parameters == 0) scenario.training.prefetch_parameters = 5e7;
    lead.evidence =
        "With its limits at 0, ZeRO-3 keeps no weights and fetches none ahead, so the GPU waits "
        "for every gather, and checkpointing gathers a third time.";
    fix =
        "Give stage3_max_reuse_distance, stage3_max_live_parameters and the prefetch size their "
        "defaults.";
  } else if (training.overlap_comm == false) {
    scenario.training.overlap_comm = true;
    lead.evidence =
        "The backward pass stops while gradients are averaged, instead of going on beside them.";
    fix = training.framework == Framework::megatron ? "Overlap the two." : "Turn on overlap_comm.";
    // Its default follows overlap_comm, and its gain is another.
    if (training.overlap_tensor_comm.assumed())
      scenario.training.overlap_tensor_comm = *training.overlap_tensor_comm;
  } else {
    return;
  }
  lead.offer(fastest(job, {scenario}), std::move(fix));
  leads.push_back(std::move(lead));
}

void add_extra_syncs(const Subject& job, Leads& leads) {
  const Training& training = job.training();
  const auto add = [&](Setting<bool> Training::*key, const char* evidence, const char* fix,
                       Price price) {
    if (training.*key != true || job.cluster().gpus() == 1) return;
    Scenario scenario = job.stated();
    scenario.training.*key = false;
    Lead& lead = leads.emplace_back(Lead{"extra-syncs", Weight::waste, evidence});
    lead.offer(fastest(job, {scenario}), fix, price);
  };
  add(&Training::sync_batch_norm,
      "SyncBatchNorm makes all GPUs meet at every batch norm, forward and backward.",
      "Use plain batch norms. This changes what is learned: statistics are then of each GPU's own "
      "samples.",
      Price::learning);
  add(&Training::broadcast_buffers,
      "DDP sends the first GPU's buffers to the others before every forward pass.",
      "Pass broadcast_buffers=False to DDP (Trainer: --ddp_broadcast_buffers false).", Price::none);
}

}  // namespace

void add_sharding_leads(const Subject& job, Leads& leads) {
  for (const auto add :
       {add_offload, add_sync_every_pass, add_lower_stage, add_overlap, add_extra_syncs})
    add(job, leads);
}

}  // namespace stepsim::planner::diagnosis
