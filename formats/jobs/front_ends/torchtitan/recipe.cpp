// torchtitan from 0.4: a Python function, whose settings python/recipe.cpp has found.

#include <array>
#include <cmath>

#include "formats/jobs/front_ends/torchtitan/torchtitan.hpp"

namespace stepsim::formats::jobs {
namespace {

constexpr auto recipe_spellings = std::to_array<Spelling>({
    {"training.sync_every_pass", "true", "parallelism.fsdp_defer_gradient_reduction=false"},
    {"training.sync_every_pass", "false", "parallelism.fsdp_defer_gradient_reduction=true"},
    {"training.sequence_parallel", "*", "parallelism.enable_sequence_parallel=*"},
    {"training.reduce_dtype", "bf16", "training.mixed_precision_reduce=bfloat16"},
    {"training.offload.params", "cpu", ""},  // It takes more than one setting.
});

/// The first of torchtitan's names that the recipe uses and that starts so.
const Entry* used(const Sheet& settings, const std::string& start) {
  const auto found = settings.entries.lower_bound("uses." + start);
  const bool is_used = found != settings.entries.end() && found->first.starts_with("uses." + start);
  return is_used ? &found->second : nullptr;
}

/// It counts tokens, of which a context's worth is a sample.
void read_recipe_batch(Job& job) {
  const Sheet& settings = job.settings;
  const Entry* const stated = settings.find({"model.seq_len", "training.max_context_length"});
  const Flavor* const flavor = flavor_in(settings);
  job.copy_number("training.seq_len", stated);
  if (!stated && flavor) job.state("training.seq_len", flavor->longest_context);
  const auto length = job.amount("training.seq_len");

  const Entry* const size = settings.find("training.num_tokens_per_microbatch_per_dp_rank");
  const Entry* const total = settings.find("training.num_tokens_per_train_step");
  const Entry* const passes = job.facts.contains("training.pipeline_parallel")
                                  ? settings.find("parallelism.num_pp_microbatches")
                                  : nullptr;
  auto tokens = job.number("training.micro_batch", size);
  if (!length || !tokens) {
    if (!length) job.miss("training.micro_batch", "it follows from the length", 0, true);
    return;
  }
  if (const Entry* contexts = settings.find("contexts_per_microbatch"); contexts && size->at == 0)
    tokens = contexts->number().value_or(1) * *length;
  const double micro_batch = std::max(1.0, std::round(*tokens / *length));
  if (micro_batch * *length != *tokens)
    job.leave_out(size, "it is simulated as the nearest whole number of contexts");
  const double at_once = job.number("training.grad_accum", passes).value_or(1);
  const double global =
      job.number("training.grad_accum", total).value_or(0) / *tokens * micro_batch;
  state_torchtitan_batch(job, micro_batch * at_once, micro_batch, size, global, total);
}

void read_recipe_recomputation(Job& job) {
  constexpr std::string_view key = "training.checkpointing";
  const Entry* const policy = job.known(key, job.settings.find("activation_remat"));
  if (!policy) return;
  const std::string word = policy->word();
  const bool saves_all = word.starts_with("default");
  job.state(key,
            word == "none" || saves_all ? "none"
            : word.starts_with("full")  ? "full"
                                        : "selective",
            policy);
  if (saves_all)
    job.leave_out(policy, "it recomputes what is cheap, which takes less memory than none");
}

void read_recipe_settings(Job& job) {
  const Sheet& settings = job.settings;
  read_torchtitan_layout(job);
  read_recipe_batch(job);
  read_recipe_recomputation(job);
  read_torchtitan_precision(job, used(settings, "mxfp8"));
  if (const Entry* type = settings.find("training.mixed_precision_reduce");
      type && type->word() == "bfloat16")
    job.state("training.reduce_dtype", "bf16", type);
  if (job.facts.contains("training.tensor_parallel")) {
    job.copy_switch("training.sequence_parallel",
                    settings.find("parallelism.enable_sequence_parallel"));
    const Entry* const overlap = used(settings, "asynctensorparallel");
    job.state("training.overlap_tensor_comm", overlap != nullptr, overlap);
  }
  if (job.facts.contains("training.context_parallel")) {
    const Entry* const ulysses = used(settings, "ulysses");
    job.state("training.context_method", ulysses ? "ulysses" : "ring", ulysses);
  }
  const Entry* const defers = settings.find("parallelism.fsdp_defer_gradient_reduction");
  if (const auto on = job.is_on("training.sync_every_pass", defers);
      on && job.amount("training.grad_accum") > 1 &&
      !job.facts.contains("training.pipeline_parallel"))
    job.state("training.sync_every_pass", !*on, defers);

  const Entry* const fused = settings.find("optimizer.fused");
  job.state("training.optimizer", fused && fused->is_on() ? "adamw-fused" : "adamw", fused);
  std::ignore = settings.find("optimizer.foreach");
  if (settings.find("checkpoint"))
    job.copy_number("training.save.every_steps", settings.find("checkpoint.interval"));
  if (const Entry* adapters = settings.find("lora")) {
    job.state("training.peft.method", "lora", adapters);
    job.copy_number("training.peft.rank", settings.find("lora.rank"));
  }
  if (const Entry* off = settings.find("training.disable_cuda_graphs"); off && !off->is_on())
    job.leave_out(off, "CUDA graphs save launch time");
  job.leave_out(used(settings, "nvfp4"), "4-bit products are faster");
  job.leave_out(used(settings, "distmuon"), "it changes the optimizer's time and memory");
}

}  // namespace

const FrontEnd torchtitan_recipe{
    .name = "torchtitan-recipe",
    .command = "-m torchtitan.train --module",
    .defaults =
        "training.num_tokens_per_microbatch_per_dp_rank=16384 "
        "training.num_tokens_per_train_step=-1 "
        "parallelism.num_pp_microbatches=1 parallelism.fsdp_defer_gradient_reduction=false "
        "activation_remat=DefaultActivationRematConfig training.disable_cuda_graphs=false "
        "optimizer.fused=true lora.rank=8",
    .read = read_recipe_settings,
    .spellings = recipe_spellings,
    .base = &torchtitan_base};

}  // namespace stepsim::formats::jobs
