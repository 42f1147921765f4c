#include <fmt/format.h>

#include <algorithm>

#include "core/quantity_text.hpp"
#include "planner/diagnosis/causes/causes.hpp"

namespace stepsim::planner::diagnosis {
namespace {

void add_precision(const Subject& job, Leads& leads) {
  const Precision precision = *job.training().precision;
  const Gpu& gpu = *std::ranges::min_element(*job.cluster().gpu, {}, &Gpu::architecture);
  const bool has_bf16 = gpu.architecture >= Architecture::ampere;
  const bool emulated =
      !has_bf16 && (precision == Precision::bf16 || precision == Precision::bf16_amp ||
                    precision == Precision::pure_bf16);
  const bool full = precision == Precision::fp32 || precision == Precision::tf32;
  if (gpu.architecture == Architecture::pascal || !(full || emulated)) return;

  const bool sharded =
      *job.training().strategy >= Strategy::zero0 && !is_one_process(job.training());
  Scenario scenario = job.stated();
  if (sharded || (emulated && precision != Precision::bf16_amp)) {
    scenario.training.precision = has_bf16 ? Precision::bf16 : Precision::fp16;
  } else {
    scenario.training.precision = has_bf16 ? Precision::bf16_amp : Precision::fp16_amp;
  }
  Lead lead{
      emulated ? "emulated-bf16" : "full-precision", emulated ? Weight::waste : Weight::tuning,
      emulated
          ? fmt::format("The {} has no bf16 units, and emulates them.", gpu.name)
          : fmt::format(
                "The job computes in {}, where the {} peaks at {}, against {} in 16 bits.",
                name_of(precision), gpu.name,
                text_of(precision == Precision::tf32 ? std::max(gpu.tf32, gpu.fp32) : gpu.fp32),
                text_of(gpu.fp16))};
  lead.offer(fastest(job, {scenario}),
             fmt::format("Use mixed precision in {}. The weights are still updated in fp32, but "
                         "rounding differs: compare the loss.",
                         has_bf16 ? "bf16" : "fp16, with loss scaling"));
  leads.push_back(std::move(lead));
}

void add_attention(const Subject& job, Leads& leads) {
  if (job.training().attention != Attention::eager) return;
  Scenario scenario = job.stated();
  scenario.training.attention = Setting<Attention>{};
  std::optional<Variant> fused = fastest(job, {scenario});
  // The default is eager only where the model's code has nothing else.
  if (!fused || fused->result.scenario.training.attention == Attention::eager) return;
  fused->scenario.training.attention = *fused->result.scenario.training.attention;
  Lead lead{"eager-attention", Weight::tuning,
            "Eager attention writes every head's matrix of scores to GPU memory, and reads it back "
            "several times. A fused kernel computes the same without it."};
  lead.offer(std::move(fused), "Load the model with attn_implementation=\"sdpa\".");
  leads.push_back(std::move(lead));
}

void add_micro_batch(const Subject& job, Leads& leads) {
  const Training& training = job.training();
  if (!training.micro_batch.stated()) return;
  const double python = job.idle_share(Cause::launch);
  std::string why = "which is too little to fill the GPU";
  if (gathers_weights(training) || training.strategy == Strategy::zero2 || offloads_state(training))
    why = fmt::format("and {} repeats its traffic in every pass, so accumulation saves none",
                      strategy_text(*training.strategy));
  if (python >= 0.1) {
    why = fmt::format(
        "which the GPU finishes before Python has launched more: it waits {} of the step",
        share_text(python));
  }
  Lead lead{"small-micro-batch", Weight::tuning,
            fmt::format("A pass holds a micro-batch of {}, {}.", *training.micro_batch, why)};

  std::vector<Scenario> larger;
  for (const int size : micro_batches(job.stated())) {
    if (size > *training.micro_batch) larger.push_back(with_micro_batch(job.stated(), size));
  }
  if (auto best = fastest(job, larger)) {
    std::string fix =
        fmt::format("Use a micro-batch of {} with an accumulation of {}, which keeps the batch.",
                    *best->scenario.training.micro_batch, *best->scenario.training.grad_accum);
    lead.offer(std::move(best), std::move(fix));
  } else if (python >= 0.25) {
    Scenario doubled = job.stated();
    doubled.training.micro_batch = 2 * *training.micro_batch;
    lead.offer(fastest(job, {doubled}),
               fmt::format("Double the micro-batch. This changes the global batch from {} to {}.",
                           count_text(job.result().global_batch),
                           count_text(2 * job.result().global_batch)),
               Price::learning);
  }
  leads.push_back(std::move(lead));
}

void add_bubble(const Subject& job, Leads& leads) {
  const int stages = job.training().pipeline_parallel.value_or(1);
  if (stages == 1) return;
  std::vector<Scenario> smaller;
  for (const int size : micro_batches(job.stated())) {
    if (size < *job.training().micro_batch) smaller.push_back(with_micro_batch(job.stated(), size));
  }
  auto best = fastest(job, smaller);
  if (!best) return;
  Lead lead{
      "pipeline-bubble", Weight::tuning,
      fmt::format("With {} passes for {} stages, a GPU waits {} of the step for the pipeline to "
                  "fill and drain.",
                  *job.training().grad_accum, stages, share_text(job.idle_share(Cause::bubble)))};
  std::string fix =
      fmt::format("Cut the step into more passes{}.", adjustments_text(job, best->scenario));
  lead.offer(std::move(best), std::move(fix));
  leads.push_back(std::move(lead));
}

void add_checkpointing(const Subject& job, Leads& leads) {
  if (job.training().checkpointing->share_of_layers == 0) return;
  Scenario scenario = job.stated();
  scenario.training.checkpointing = Checkpointing{};
  std::vector<Scenario> candidates{scenario};
  for (const int size : micro_batches(scenario)) {
    if (size < *scenario.training.micro_batch)
      candidates.push_back(with_micro_batch(scenario, size));
  }
  auto best = fastest(job, candidates);
  if (!best) return;
  Lead lead{"needless-checkpointing", Weight::tuning,
            "Gradient checkpointing runs the forward pass twice, to save memory that the job can "
            "do without."};
  std::string fix =
      fmt::format("Turn it off{}. The job then needs {} of the GPU's {}.",
                  adjustments_text(job, best->scenario), text_of(best->result.memory.needed),
                  text_of(best->result.memory.capacity));
  lead.offer(std::move(best), std::move(fix));
  leads.push_back(std::move(lead));
}

void add_padding(const Subject& job, Leads& leads) {
  const Data& data = job.data();
  if (!data.lengths.mean.stated() || data.packing == true || data.padding_free == true ||
      !job.training().seq_len.has_value())
    return;
  const bool fixed = data.padding == Padding::fixed;
  if (!fixed && data.group_by_length == true) return;
  Scenario scenario = job.stated();
  if (fixed) {
    scenario.data.padding = Padding::longest;
  } else {
    scenario.data.group_by_length = true;
  }
  Lead lead{
      "padding", Weight::tuning,
      fmt::format("The texts have {} tokens on average, but {}.", number_text(*data.lengths.mean),
                  fixed ? fmt::format("each is padded to {}", *job.training().seq_len)
                        : "the longest of a step sets the pace for all")};
  lead.offer(fastest(job, {scenario}),
             fixed ? "Pad each batch only to its longest text."
                   : "Turn on group_by_length. This changes which texts share a step.",
             fixed ? Price::none : Price::learning);
  leads.push_back(std::move(lead));
}

}  // namespace

void add_kernel_leads(const Subject& job, Leads& leads) {
  for (const auto add :
       {add_precision, add_attention, add_micro_batch, add_bubble, add_checkpointing, add_padding})
    add(job, leads);
}

}  // namespace stepsim::planner::diagnosis
