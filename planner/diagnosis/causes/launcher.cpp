#include <fmt/format.h>

#include "core/quantity_text.hpp"
#include "core/words.hpp"
#include "planner/diagnosis/causes/causes.hpp"

namespace stepsim::planner::diagnosis {
namespace {

std::string torchrun(const Subject& job) {
  return fmt::format("`torchrun --nproc_per_node {}`", *job.cluster().gpus_per_node);
}

/// What DDP would send, and what that is worth against one GPU even in narrow slots.
std::string what_ddp_gives(const Subject& job, const Variant& ddp) {
  const Bytes moved = ddp.result.traffic[Cause::pcie] + ddp.result.traffic[Cause::nvlink];
  std::string text = fmt::format("Only gradients then move, {} once a step", text_of(moved));
  const std::optional<Scenario> alone = on_gpus(job, 1, 1);
  const std::optional<Result> one = alone ? job.simulate(*alone) : std::nullopt;
  Scenario narrow = ddp.scenario;
  narrow.cluster.pcie = {{3, 4}};
  narrow.cluster.nvlink = Nvlink{};
  const std::optional<Result> slow = job.simulate(narrow);
  if (!one || !slow) return text + '.';
  return text + fmt::format(": {} the samples/s of one GPU, and {} in PCIe 3.0 x4 slots.",
                            times_text(useful_rate(ddp.result) / useful_rate(*one)),
                            times_text(useful_rate(*slow) / useful_rate(*one)));
}

void add_data_parallel(const Subject& job, Leads& leads) {
  const Result& result = job.result();
  const std::string how =
      job.facts().files.launcher == "python"
          ? fmt::format("Started with plain `python` and {} GPUs visible, the job falls into",
                        job.cluster().gpus())
          : "The job runs under";
  Lead lead{"data-parallel", Weight::mistake,
            fmt::format("{} nn.DataParallel: one process that copies all weights, frozen ones too, "
                        "to the other GPUs in every pass, and gathers the outputs on the first. "
                        "That moves {} a step. Each GPU holds a whole copy of the model, so the "
                        "total memory grows with each, and the first is the busiest.",
                        how, text_of(result.traffic[Cause::pcie] + result.traffic[Cause::nvlink]))};
  if (auto ddp = fastest_made_to_fit(job, {with_strategy(job.stated(), Strategy::ddp)})) {
    std::string fix =
        fmt::format("Start it with {} in place of `python`, for DDP{}. {}", torchrun(job),
                    adjustments_text(job, ddp->scenario), what_ddp_gives(job, *ddp));
    lead.offer(std::move(ddp), std::move(fix));
  }
  leads.push_back(std::move(lead));
}

void add_split_layers(const Subject& job, Leads& leads) {
  const std::optional<Scenario> shared = on_gpus(job, *job.cluster().gpus_per_node, 1);
  if (!shared) return;
  auto best = fastest_made_to_fit(
      job, {with_strategy(*shared, Strategy::ddp), with_strategy(*shared, Strategy::zero2),
            with_strategy(*shared, Strategy::zero3)});
  if (!best) return;
  Lead lead{"split-layers", Weight::waste,
            "device_map spreads the layers over the GPUs, and only one of them works at a time: "
            "that adds memory, not speed."};
  std::string fix = fmt::format("Drop device_map, and start the job with {} under {}{}.",
                                torchrun(job), strategy_text(*best->scenario.training.strategy),
                                adjustments_text(job, best->scenario));
  lead.offer(std::move(best), std::move(fix));
  leads.push_back(std::move(lead));
}

void add_idle_gpus(const Subject& job, Leads& leads) {
  const std::optional<std::string> setting = job.setting_of("CUDA_VISIBLE_DEVICES");
  if (!setting) return;
  const std::string& list = job.facts().files.environment.at("CUDA_VISIBLE_DEVICES").value;
  const int visible = static_cast<int>(split(list, ", ").size());
  const int used = *job.cluster().gpus_per_node;
  const auto all = visible > used ? on_gpus(job, visible, *job.cluster().nodes) : std::nullopt;
  if (!all) return;
  Lead lead{"idle-gpus", Weight::waste,
            fmt::format("{}, but the job uses only {} of those {} GPUs.", *setting, used, visible)};
  lead.offer(fastest(job, {*all}),
             fmt::format("Start {} processes a node{}.", visible, adjustments_text(job, *all)));
  leads.push_back(std::move(lead));
}

}  // namespace

void add_launcher_leads(const Subject& job, Leads& leads) {
  if (job.cluster().gpus() > 1 && job.training().strategy == Strategy::dp)
    add_data_parallel(job, leads);
  if (job.cluster().gpus() > 1 && job.training().strategy == Strategy::layer_split)
    add_split_layers(job, leads);
  if (!is_one_process(job.training())) add_idle_gpus(job, leads);
}

}  // namespace stepsim::planner::diagnosis
