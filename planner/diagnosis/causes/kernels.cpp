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
      (*job.training().strategy >= Strategy::zero0 && !is_one_process(job.training())) ||
      job.training().framework == Framework::megatron;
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

void add_uncompiled_fp8(const Subject& job, Leads& leads) {
  const Training& training = job.training();
  if (training.precision != Precision::fp8 || training.framework != Framework::torchtitan ||
      *training.compile)
    return;
  Scenario scenario = job.stated();
  scenario.training.compile = true;
  Lead lead{"uncompiled-fp8", Weight::waste,
            "Without torch.compile, finding each operand's scale and casting it to fp8 are kernels "
            "of their own, which can cost more than fp8 products save."};
  lead.offer(fastest(job, {scenario}), "Compile the model.");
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
  const char* fix = "Load the model with attn_implementation=\"sdpa\".";
  if (job.training().framework == Framework::megatron) fix = "Use --attention-backend flash.";
  if (job.training().framework == Framework::torchtitan)
    fix = "Use the model's own sdpa attention.";
  lead.offer(std::move(fused), fix);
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

/// At the job's micro-batch or a smaller one.
std::optional<Variant> fastest_with(const Subject& job, Checkpointing checkpointing) {
  Scenario scenario = job.stated();
  scenario.training.checkpointing = checkpointing;
  std::vector<Scenario> candidates{scenario};
  for (const int size : micro_batches(scenario)) {
    if (size < *scenario.training.micro_batch)
      candidates.push_back(with_micro_batch(scenario, size));
  }
  return fastest(job, candidates);
}

void add_checkpointing(const Subject& job, Leads& leads) {
  double rate_to_beat = 0;
  for (const Checkpointing lighter : lighter_checkpointings(job.training())) {
    std::optional<Variant> best = fastest_with(job, lighter);
    if (!best || useful_rate(best->result) <= rate_to_beat) continue;
    rate_to_beat = least_gain_of_waste * useful_rate(best->result);
    Lead lead = lighter.selective
                    ? Lead{"full-recomputation", Weight::tuning,
                           "Backward runs whole layers forward again, with their products. Memory "
                           "has room to keep those, and to recompute only what is large and cheap."}
                    : Lead{"needless-checkpointing", Weight::tuning,
                           "Gradient checkpointing runs the forward pass twice, to save memory "
                           "that the job can do without."};
    std::string fix =
        fmt::format("{}{}. {}", lighter.selective ? "Recompute selectively" : "Turn it off",
                    adjustments_text(job, best->scenario), room_text(*best));
    lead.offer(std::move(best), std::move(fix));
    leads.push_back(std::move(lead));
  }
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
  for (const auto add : {add_precision, add_uncompiled_fp8, add_attention, add_micro_batch,
                         add_checkpointing, add_padding})
    add(job, leads);
}

}  // namespace stepsim::planner::diagnosis
