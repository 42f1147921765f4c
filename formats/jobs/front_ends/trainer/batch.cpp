#include <algorithm>

#include "core/words.hpp"
#include "formats/jobs/front_ends/trainer/trainer.hpp"

namespace stepsim::formats::jobs {
namespace {

bool has_encoder(const Job& job) {
  const std::string text = lower_case(job.text("model") + ' ' + job.program);
  const Names signs{"t5",   "bart", "pegasus",           "marian",          "opus-mt",
                    "nllb", "m2m",  "run_summarization", "run_translation", "seq2seq"};
  return std::ranges::any_of(signs, [&](std::string_view sign) { return holds(text, sign); });
}

/// How texts are put into batches. Gives the setting that packs them, if one does.
const Entry* read_grouping(Job& job) {
  const Sheet& settings = job.settings;
  const Entry* const packing = settings.first_on({"packing", "sample_packing", "neat_packing"});
  if (packing) {
    job.state("data.packing", true, packing);
    return packing;
  }
  job.copy_switch("data.padding_free", settings.first_on({"padding_free", "batch_flattening"}));
  job.copy_switch("data.group_by_length",
                  settings.first_on({"group_by_length", "group_by_modality_length"}));
  if (settings.word({"train_sampling_strategy"}) == "group_by_length")
    job.state("data.group_by_length", true, settings.find("train_sampling_strategy"));
  return nullptr;
}

}  // namespace

void read_batch(Job& job) {
  const Sheet& settings = job.settings;
  const Entry* const micro =
      settings.find({"per_device_train_batch_size", "per_gpu_train_batch_size", "micro_batch_size",
                     "micro_train_batch_size", "per_device_batch_size", "batch_size_per_gpu",
                     "train_batch_size", "batch_size", "b"});
  const Entry* const passes =
      settings.find({"gradient_accumulation_steps", "grad_accum_steps", "grad_accum",
                     "accumulate_grad_batches", "accumulation_steps", "accum_iter"});
  for (const auto& [key, entry] :
       {std::pair{"training.micro_batch", micro}, {"training.grad_accum", passes}}) {
    if (const auto size = job.number(key, entry)) job.state(key, *size, entry);
  }
  const Entry* const global =
      settings.written({"global_batch_size", "total_batch_size", "train_batch_size", "batch_size"});
  if (global && micro && global != micro && (!passes || passes->form == Form::fallback))
    job.divide_batch("training.grad_accum", *global,
                     job.amount("training.micro_batch").value_or(0));
}

void read_lengths(Job& job) {
  constexpr std::string_view key = "training.seq_len";
  const Sheet& settings = job.settings;
  const Entry* const length = settings.find(
      {"cutoff_len", "sequence_len", "block_size", "max_seq_length", "model_max_length",
       "max_length", "max_seq_len", "seq_length", "seq_len", "max_len", "context_length"});
  const Entry* const source =
      settings.find({"max_source_length", "source_max_len", "max_input_length"});
  const Entry* const target =
      settings.find({"max_target_length", "target_max_len", "max_output_length"});
  job.copy_number(key, length);
  if (source && has_encoder(job)) {
    job.copy_number(key, source);
    job.copy_number("training.target_len", target);
  } else if (source &&
             (!length || length->form == Form::fallback)) {  // A decoder reads both as one text.
    job.state(key, job.number(key, source).value_or(0) + job.number(key, target).value_or(0),
              source);
  }
  job.copy_number("training.image_size", settings.find({"image_size", "img_size", "input_size"}));
  job.copy_number("training.image_pixels", settings.written({"image_max_pixels", "max_pixels"}));
  if (const Entry* frozen = settings.written({"freeze_vision_tower", "freeze_vit"});
      frozen && !frozen->is_on())
    job.state("training.train_vision", true, frozen);
  const Entry* const packing = read_grouping(job);
  if (!job.facts.contains(key) && !job.misses(key)) return;

  // Transformers' examples: run_glue and run_qa pad to the limit, and run_mlm joins the texts.
  const std::string program = shell::base_name(job.program);
  if (is_one_of(program, {"run_glue.py", "run_qa.py", "run_xnli.py", "run_classification.py"}))
    job.settings.add_defaults("pad_to_max_length=true");
  const Entry* full =
      settings.first_on({"pad_to_max_length", "pad_to_sequence_len", "block_size", "pre_seq_len"});
  if (packing) full = packing;
  if (!full && program.starts_with("run_mlm") && !settings.first_on({"line_by_line"}))
    full = length;
  job.state("data.padding", full ? "fixed" : "longest", full ? full : length ? length : source);
}

}  // namespace stepsim::formats::jobs
