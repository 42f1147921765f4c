#include "core/words.hpp"
#include "formats/jobs/front_ends/trainer/trainer.hpp"

namespace stepsim::formats::jobs {

void read_trainer_model(Job& job) {
  const Sheet& settings = job.settings;
  // In ms-swift, `model_name` is what the chatbot calls itself.
  const Entry* const model =
      job.front_end == &swift
          ? settings.find({"model", "model_id_or_path", "model_type"})
          : settings.find({"model_name_or_path", "base_model", "pretrained_model_name_or_path",
                           "model_path", "model_id", "model_name", "model", "pretrained_model",
                           "pretrain", "config_name", "arch", "a"});
  if (!model || model->is_section || model->is_bare) return;
  std::string name = model->value;
  if (model->unknown) {  // Of "$MODELS/Llama-2-7b-hf", enough is known.
    const std::size_t slash = name.find('/', name.rfind('?'));
    if (slash == std::string::npos || slash + 1 == name.size()) {
      job.known("model", model);
      return;
    }
    name.erase(0, slash + 1);
  }
  job.state("model", name, model);
}

void read_objective(Job& job) {
  const Entry* const method = job.settings.first_on({"rlhf_type", "rl", "stage", "task_type"});
  const std::string program = lower_case(shell::base_name(job.program));
  refuse_reinforcement(job, program, nullptr);
  if (method) refuse_reinforcement(job, method->word(), method);
  if (const Entry* samples = job.settings.first_on({"num_generations"}))
    refuse_reinforcement(job, "grpo", samples);

  const Entry by_name{.name = "program", .value = job.program, .form = Form::assignment};
  const Entry* const loss = job.settings.written({"pref_loss"});
  for (const std::string& word : split(method              ? method->word()
                                       : program == "rlhf" ? "dpo"
                                                           : program,
                                       "._-")) {
    if (!is_one_of(word, {"dpo", "ipo", "kto", "orpo", "simpo", "cpo", "rm", "reward"})) continue;
    job.state("training.objective", "dpo", method);
    const bool lacks_reference = loss && is_one_of(loss->word(), {"orpo", "simpo"});
    if (lacks_reference || !is_one_of(word, {"dpo", "ipo"}))
      job.leave_out(lacks_reference ? loss
                    : method        ? method
                                    : &by_name,
                    "it is simulated as DPO, which has two texts a sample and a reference model, "
                    "and is slower");
    return;
  }
}

}  // namespace stepsim::formats::jobs
