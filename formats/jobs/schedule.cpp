// The whole run around the step: its length, the loader, preprocessing, evaluation and saving.

#include "formats/jobs/front_end.hpp"

namespace stepsim::formats::jobs {
namespace {

/// `--save_strategy`, `--save_steps` and their likes. Gives whether it ever happens.
bool read_interval(Job& job, const std::string& section, const Entry* strategy, const Entry* steps,
                   const Entry* per_epoch) {
  const bool is_chosen = strategy && strategy->form != Form::fallback;
  if (per_epoch) {
    job.copy_number(section + ".per_epoch", per_epoch);
  } else if (strategy && !strategy->is_on() && (is_chosen || job.front_end != &axolotl || !steps)) {
    return false;
  } else if (strategy && strategy->word() == "epoch" && (is_chosen || !steps)) {
    job.state(section + ".per_epoch", 1, strategy);
  } else if (steps && steps->word() == "epoch") {
    job.state(section + ".per_epoch", 1, steps);
  } else {
    job.copy_number(section + ".every_steps", steps);
  }
  return per_epoch || strategy || steps;
}

void read_evaluation(Job& job) {
  const Sheet& settings = job.settings;
  const Entry* const strategy = settings.find({"eval_strategy", "evaluation_strategy"});
  const Entry* const size =
      settings.first_on({"max_eval_samples", "val_size", "val_set_size", "split_dataset_ratio"});
  const Entry* steps = settings.find("eval_steps");
  const Entry* const batch = settings.find({"per_device_eval_batch_size", "eval_batch_size"});
  const Entry* const per_epoch = settings.find("evals_per_epoch");
  if (!steps && strategy && strategy->word() == "steps") steps = settings.find("logging_steps");
  if (!steps && job.front_end == &swift) steps = settings.find("save_steps");
  if (!size && !(strategy && strategy->is_on())) return;
  if (!read_interval(job, "training.evaluation", strategy, steps, per_epoch) && strategy) return;
  job.copy_number("training.evaluation.batch", batch);
  job.copy_number("training.evaluation.samples", size);
  if (!size)
    job.miss("training.evaluation.samples",
             "the job evaluates, on a set whose size the files do not give", strategy->at, false);
}

}  // namespace

void read_schedule(Job& job) {
  const Sheet& settings = job.settings;
  job.copy_number("data.epochs", settings.find({"num_train_epochs", "num_epochs", "epochs",
                                                "max_epochs", "n_epochs"}));
  job.copy_number("training.max_steps",
                  settings.find({"max_steps", "max_train_steps", "max_iters"}));
  const Entry* const workers =
      settings.find({"dataloader_num_workers", "num_workers", "workers", "j"});
  if (const auto count = job.number("data.workers", workers))
    job.state("data.workers", *count, workers);
  job.copy_switch("data.persistent_workers", settings.find("dataloader_persistent_workers"));

  const Entry* const streams =
      settings.first_on({"streaming", "lazy_preprocess", "lazy_tokenize", "pretraining_dataset"});
  const Entry* const processes = settings.find(
      {"preprocessing_num_workers", "dataset_num_proc", "dataset_processes", "num_proc"});
  if (!streams) {
    job.copy_number("data.preprocess.processes", processes);
    const Entry* const stored =
        settings.first_on({"tokenized_path", "dataset_prepared_path", "cached_dataset"});
    if (stored && job.facts.contains("data.preprocess.processes"))
      job.state("data.preprocess.cached", true, stored);
  }
  if (const Entry* most = settings.first_on({"max_samples", "max_train_samples"});
      most && most->number())
    job.note(
        most,
        written_text(*most) +
            " is only an upper limit; give --samples or --dataset for the time of the whole run.");

  read_evaluation(job);
  const Entry* const saving = settings.find("save_strategy");
  if (read_interval(job, "training.save", saving,
                    settings.find({"save_steps", "checkpointing_steps"}),
                    settings.find("saves_per_epoch"))) {
    if (const Entry* only = settings.first_on({"save_only_model"}))
      job.state("training.save.with_optimizer", false, only);
  }
}

}  // namespace stepsim::formats::jobs
