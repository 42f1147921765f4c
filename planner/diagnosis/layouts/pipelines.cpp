// What a pipeline loses: to filling and draining, and to its busiest stage.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/quantity_text.hpp"
#include "core/stages.hpp"
#include "planner/diagnosis/causes/causes.hpp"
#include "planner/diagnosis/layouts/resplit.hpp"
#include "planner/search/stages.hpp"

namespace stepsim::planner::diagnosis {
namespace {

constexpr double least_bubble = 0.05;
/// From this share on, a larger batch is worth a word.
constexpr double large_bubble = 0.2;

/// "12, 10, 10, 8", with the middle of a long pipeline left out.
std::string stage_sizes_text(const Scenario& completed) {
  const Training& training = completed.training;
  const std::vector<int> chunks = layers_by_chunk(training, shape_of(completed).layers);
  std::vector<int> sizes(*training.pipeline_parallel);
  for (std::size_t chunk = 0; chunk < chunks.size(); ++chunk)
    sizes[chunk % sizes.size()] += chunks[chunk];
  if (sizes.size() <= 8) return fmt::format("{}", fmt::join(sizes, ", "));
  return fmt::format("{}, {}, ..., {}, {}", sizes[0], sizes[1], sizes[sizes.size() - 2],
                     sizes.back());
}

void offer_more_passes(const Subject& job, Lead& lead) {
  std::vector<Scenario> smaller;
  for (const int size : micro_batches(job.stated())) {
    if (size < *job.training().micro_batch) smaller.push_back(with_micro_batch(job.stated(), size));
  }
  if (auto best = fastest(job, smaller)) {
    std::string fix =
        fmt::format("Cut the step into more passes{}.", adjustments_text(job, best->scenario));
    lead.offer(std::move(best), std::move(fix));
  }
}

void offer_interleaving(const Subject& job, Lead& lead) {
  if (!has_degrees(*job.training().framework)) return;
  Scenario open = job.stated();
  Training& training = open.training;
  training.virtual_stages = training.first_stage_layers = training.last_stage_layers =
      Setting<int>{};
  if (training.pipeline_schedule.stated())
    training.pipeline_schedule = PipelineSchedule::one_f_one_b;
  std::vector<Scenario> finer = with_each_cut(open);
  std::erase_if(finer, [&](const Scenario& each) {
    return each.training.virtual_stages.value_or(1) <= *job.training().virtual_stages;
  });
  if (auto best = fastest(job, finer)) {
    std::string fix = fmt::format(
        "Interleave the stages in {} chunks each, so that the pipeline fills in shorter turns. {}",
        *best->scenario.training.virtual_stages, room_text(*best));
    lead.offer(std::move(best), std::move(fix));
  }
}

void offer_longer_step(const Subject& job, Lead& lead) {
  Scenario doubled = job.stated();
  doubled.training.grad_accum = 2 * *job.training().grad_accum;
  lead.offer(
      fastest(job, {doubled}),
      fmt::format("Double the passes of a step. This changes the global batch from {} to {}.",
                  count_text(job.result().global_batch), count_text(2 * job.result().global_batch)),
      Price::learning);
}

void add_bubble(const Subject& job, Leads& leads) {
  const Training& training = job.training();
  const double bubble = job.idle_share(Cause::bubble);
  if (bubble < least_bubble) return;
  Lead lead{"pipeline-bubble", Weight::waste,
            fmt::format("With {} {} for {} stages{}, a GPU waits {} of the step for the pipeline "
                        "to fill and drain.",
                        *training.grad_accum, *training.grad_accum == 1 ? "pass" : "passes",
                        *training.pipeline_parallel,
                        training.virtual_stages == 1 ? " that are not interleaved" : "",
                        share_text(bubble))};
  offer_more_passes(job, lead);
  offer_interleaving(job, lead);
  if (bubble >= large_bubble) offer_longer_step(job, lead);
  leads.push_back(std::move(lead));
}

void add_unbalanced_stages(const Subject& job, Leads& leads) {
  if (!shape_of(job.stated()).layers_alike && !job.training().first_stage_layers.stated() &&
      !job.training().last_stage_layers.stated())
    return;  // They are balanced by their time.
  Scenario open = job.stated();
  Training& training = open.training;
  training.first_stage_layers = training.last_stage_layers = Setting<int>{};
  training.virtual_stages = *job.training().virtual_stages;
  training.pipeline_schedule = *job.training().pipeline_schedule;
  std::vector<Scenario> cuts = with_each_cut(open);
  for (Scenario& cut : cuts) {
    cut.training.virtual_stages = job.stated().training.virtual_stages;
    cut.training.pipeline_schedule = job.stated().training.pipeline_schedule;
  }
  auto best = fastest(job, cuts);
  if (!best) return;
  Lead lead{"unbalanced-stages", Weight::waste,
            fmt::format("The stages hold {} layers, and the last also has the head. All wait for "
                        "the busiest, which computes for {} a step, where {} would do.",
                        stage_sizes_text(job.result().scenario), text_of(job.result().gpu_busy),
                        text_of(best->result.gpu_busy))};
  std::string fix =
      fmt::format("Give the stages {} layers.", stage_sizes_text(best->result.scenario));
  lead.offer(std::move(best), std::move(fix));
  leads.push_back(std::move(lead));
}

}  // namespace

void add_pipeline_leads(const Subject& job, Leads& leads) {
  if (degrees_of(job.training()).stages == 1) return;
  add_bubble(job, leads);
  add_unbalanced_stages(job, leads);
}

}  // namespace stepsim::planner::diagnosis
