#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/quantity_text.hpp"
#include "estimate/suspects.hpp"
#include "planner/diagnosis/suspects/gap.hpp"

// The job may not be what its description says.

namespace stepsim::planner::diagnosis {
namespace {

using Suspects = std::vector<Suspect>;

bool has_several_ranks(const Scenario& scenario) {
  return scenario.cluster.gpus_per_node.value_or(1) * *scenario.cluster.nodes > 1;
}

void add_batches(const Gap& gap, Suspects& suspects) {
  const Subject& job = gap.job();
  const int ranks = static_cast<int>(replicas(job.result()));
  if (ranks == 1 || is_one_process(job.training())) return;
  const Figure figure = gap.run().observation.figure;
  // An observed number of steps has already settled whether the data is sharded.
  const bool steps_seen =
      std::ranges::any_of(job.facts().job_observations, [](const JobObservation& seen) {
        return seen.figure != JobFigure::preprocess_rate && seen.changes.empty();
      });
  if (figure != Figure::step_time && job.data().sharded != false && !steps_seen) {
    add_if_it_accounts(
        gap,
        {"unsharded-data",
         "If every rank reads every sample, so that an epoch has as many steps as on one GPU",
         "grep -rn DistributedSampler --include='*.py' .", "Give the loader a DistributedSampler.",
         [](Scenario& scenario) { scenario.data.sharded = false; }},
        suspects);
  }
  // The Trainer's batch is a GPU's by definition. Other code may mean the whole job's.
  if (job.training().framework == Framework::hf_trainer ||
      job.training().framework == Framework::megatron)
    return;
  const long long whole = static_cast<long long>(*job.training().micro_batch) * ranks;
  if (whole > 1'000'000) return;
  add_if_it_accounts(
      gap,
      {"unsplit-batch",
       fmt::format("If the batch is not really split, and each rank takes all {} samples of a pass",
                   count_text(static_cast<double>(whole))),
       "py-spy dump --locals --pid PID",
       "Print the size of a batch in each rank, and divide it by the number of ranks.",
       [whole, repeats = figure != Figure::step_time](Scenario& scenario) {
         if (!has_several_ranks(scenario)) return;
         scenario.training.micro_batch = static_cast<int>(whole);
         if (repeats) scenario.data.sharded = false;
       }},
      suspects);
}

void add_synchronisation(const Gap& gap, Suspects& suspects) {
  const Training& training = gap.job().training();
  if (gap.job().cluster().gpus() == 1) return;
  if (training.strategy == Strategy::dp) {
    suspects.push_back({"python-threads",
                        fmt::format("Under nn.DataParallel, one Python thread for each GPU waits "
                                    "for the others. {} of that in each pass would account for it.",
                                    text_of(gap.of_a_step() / *training.grad_accum)),
                        "py-spy top --gil --pid PID",
                        "Start the job with torchrun, which gives each GPU a process."});
    return;
  }
  if (training.sync_every_pass == false && training.sync_every_pass.assumed()) {
    add_if_it_accounts(
        gap,
        {"sync-every-pass", "If the loop averages gradients after every pass, for want of no_sync",
         "grep -rnE 'no_sync|accumulate\\(' --include='*.py' .",
         "Run all passes but the last under `model.no_sync()`.",
         [](Scenario& scenario) { scenario.training.sync_every_pass = true; }},
        suspects);
  }
  if (training.channels_last.has_value() && !training.sync_batch_norm.stated()) {
    add_if_it_accounts(
        gap,
        {"extra-syncs", "If the model uses SyncBatchNorm", "grep -rniE 'sync_?b(atch_?)?n' .",
         "Use plain batch norms, and broadcast_buffers=False.",
         [](Scenario& scenario) { scenario.training.sync_batch_norm = true; }},
        suspects);
  }
  if (training.strategy.assumed() && *gap.job().cluster().nodes == 1) {
    add_if_it_accounts(
        gap,
        {"data-parallel",
         "If the job was started with plain `python`, and so runs under nn.DataParallel",
         "nvidia-smi --query-compute-apps=pid,gpu_bus_id --format=csv",
         "Where one PID holds all the GPUs, start the job with torchrun.",
         [](Scenario& scenario) {
           if (has_several_ranks(scenario)) scenario.training.strategy = Strategy::dp;
         }},
        suspects);
  }
}

void add_defaults(const Gap& gap, Suspects& suspects) {
  const Training& training = gap.job().training();
  if (training.precision.assumed()) {
    add_if_it_accounts(gap,
                       {"full-precision", "The precision was assumed. If the job computes in fp32",
                        "grep -rniE 'autocast|bf16|fp16|bfloat16' .", "Use mixed precision.",
                        [](Scenario& scenario) { scenario.training.precision = Precision::fp32; }},
                       suspects);
  }
  if (training.attention.assumed() && training.attention != Attention::eager) {
    add_if_it_accounts(
        gap,
        {"eager-attention", "The attention kernel was assumed. If it is eager",
         "grep -rn attn_implementation .", "Load the model with attn_implementation=\"sdpa\".",
         [](Scenario& scenario) { scenario.training.attention = Attention::eager; }},
        suspects);
  }
}

void add_uneven_experts(const Gap& gap, Suspects& suspects) {
  const Training& training = gap.job().training();
  const int groups = degrees_of(training).expert;
  if (groups == 1) return;
  const auto with_imbalance = [](double factor) -> Edit {
    return [factor](Scenario& scenario) { scenario.training.expert_imbalance = factor; };
  };
  if (const auto factor = gap.solve({*training.expert_imbalance, 1.0 * groups}, with_imbalance)) {
    suspects.push_back(
        {"expert-imbalance",
         fmt::format(
             "All wait for the GPU whose experts get the most tokens. {} the mean there would "
             "account for it.",
             times_text(*factor)),
         training.framework == Framework::megatron
             ? "bash YOUR_SCRIPT --moe-router-force-load-balancing"
             : "grep -iE 'balanc|aux_?loss' YOUR_LOG",
         "Raise the weight of the load-balancing loss, or set a capacity factor.",
         with_imbalance(*factor)});
  }
}

Edit with_mean_length(double tokens) {
  return [tokens](Scenario& scenario) {
    scenario.data.padding = Padding::longest;
    scenario.data.lengths.mean = tokens;
  };
}

constexpr const char* measure_texts = "stepsim explain YOUR_FILES --dataset DATA.jsonl";

void add_short_texts(const Gap& gap, Suspects& suspects) {
  const Subject& job = gap.job();
  const int cut_off = *job.training().seq_len;
  std::optional<double> tokens = gap.solve({1, 1.0 * cut_off}, with_mean_length);
  const bool alone = tokens.has_value();
  if (!alone) {
    // Below some length Python sets the pace, and a fast host may take half the usual time.
    Scenario shortest = job.stated();
    with_mean_length(1)(shortest);
    const std::optional<Result> floor = job.simulate(shortest);
    if (!floor || floor->bottleneck != Cause::launch ||
        floor->step_time > 2.5 * gap.run().step_time)
      return;
    const double length = job.data().padding == Padding::longest
                              ? job.data().lengths.mean.value_or(cut_off)
                              : cut_off;
    tokens = std::max(1.0, std::round(length * (gap.run().step_time / job.result().gpu_busy)));
  }
  suspects.push_back(
      {"short-texts",
       fmt::format("A cut-off is not a length. Texts of {} {} tokens under the cut-off of {} would "
                   "account for it{}.",
                   alone ? "about" : "at most", count_text(std::round(*tokens)), cut_off,
                   alone ? "" : ", on a host that runs Python faster than most"),
       measure_texts,
       "Nothing is wrong with the job. State data.padding=longest and data.lengths.mean.",
       with_mean_length(*tokens)});
}

void add_long_texts(const Gap& gap, Suspects& suspects) {
  const Subject& job = gap.job();
  if (job.data().padding != Padding::longest || !job.stated().data.lengths.mean.has_value()) return;
  const double longest = job.data().lengths.max.value_or(*job.training().seq_len);
  if (const auto tokens = gap.solve({*job.data().lengths.mean, longest}, with_mean_length)) {
    suspects.push_back(
        {"padding",
         fmt::format("Texts of {} tokens, padding included, in place of {} would account for it.",
                     number_text(*tokens), number_text(*job.data().lengths.mean)),
         measure_texts, "Pad each batch only to its longest text.", with_mean_length(*tokens)});
  }
}

}  // namespace

void add_job_suspects(const Gap& gap, Suspects& suspects) {
  for (const auto add :
       {add_batches, add_synchronisation, add_defaults, add_uneven_experts, add_long_texts})
    add(gap, suspects);
}

void add_time_outside_steps(const Gap& gap, Suspects& suspects) {
  const Observation& seen = gap.run().observation;
  if (seen.figure == Figure::step_time) return;
  // An epoch holds no start-up, and what else it holds is in another run's epoch too.
  const std::vector<Observation>& all = gap.job().facts().observations;
  if (seen.figure == Figure::epoch_time &&
      std::ranges::count(all, seen.figure, &Observation::figure) > 1)
    return;
  const Seconds extra{seen.value * (1 - 1 / gap.run().excess())};
  std::string evidence = fmt::format(
      "{} of preprocessing, loading, evaluation or saving within the observed time would account "
      "for it.",
      text_of(extra));
  if (const std::optional<WholeJob>& whole = gap.job().result().whole_job;
      whole && seen.figure == Figure::run_time)
    evidence += fmt::format(" From what it knows, stepsim expects {}.",
                            text_of(whole->total() - (*whole)[JobPhase::train]));
  suspects.push_back({"preprocessing", std::move(evidence),
                      "stepsim explain YOUR_FILES --observed YOUR_LOG",
                      "Give the time of a steady step, which has none of these."});
}

Suspects suspects_of_fast_run(const Gap& gap) {
  const Subject& job = gap.job();
  const Training& training = job.training();
  const double factor = 1 / gap.run().excess();
  const bool of_step = gap.run().observation.figure == Figure::step_time;
  Suspects suspects;
  // Megatron and torchtitan cut their texts to fill every sequence.
  if (training.seq_len.has_value() && !has_degrees(*training.framework))
    add_short_texts(gap, suspects);
  if (of_step && estimate::is_about(factor, *training.grad_accum)) {
    suspects.insert(suspects.begin(),
                    {"misread-step",
                     fmt::format("The time may be of one pass. A step has {} of them, and some "
                                 "progress bars count passes.",
                                 *training.grad_accum),
                     "stepsim explain YOUR_FILES --observed YOUR_LOG",
                     fmt::format("Give the step's time: {}.",
                                 text_of(gap.run().step_time * *training.grad_accum))});
  }
  suspects.push_back(
      {"other-job",
       fmt::format("The job that ran may not be the one described: it would have to do {} less "
                   "work than these {} samples a step. Adapters, another precision or faster links "
                   "might account for it.{}",
                   times_text(factor), count_text(job.result().global_batch),
                   of_step
                       ? " A timer without torch.cuda.synchronize() also stops before the GPU does."
                       : ""),
       job.facts().files.files.empty() ? "stepsim simulate YOUR_FILES"
                                       : "stepsim import YOUR_FILES",
       "Hold what stepsim read and assumed against the job."});
  return suspects;
}

}  // namespace stepsim::planner::diagnosis
