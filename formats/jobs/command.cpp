// Finds the command that trains, and parts it into wrappers, launcher, program and arguments.

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/words.hpp"
#include "formats/field.hpp"
#include "formats/jobs/kinds.hpp"
#include "formats/shell/syntax.hpp"

namespace stepsim::formats::jobs {
namespace {

using shell::Word;
using Words = std::span<const Word>;

std::string text_of(const Word& word) { return shell::string_of(word.text); }
std::string name_of(const Word& word) { return shell::base_name(text_of(word)); }
bool is_source(const Word& word) { return text_of(word).ends_with(".py"); }
bool is_unknown(const Word& word) { return shell::unknown_in(word.text) && !is_source(word); }

/// From the first word that is Python or starts it.
Words without_wrappers(Words words) {
  for (std::size_t index = 0; index < words.size(); ++index) {
    const bool names_something =
        index > 0 &&
        is_one_of(text_of(words[index - 1]), {"-n", "--name", "-J", "--job-name", "-p", "-S"});
    if (!names_something && shell::runs_python(name_of(words[index])) &&
        shell::assignment_length(words[index].text) == 0)
      return words.subspan(index);
  }
  return {};
}

/// How much a command looks like one that trains. Zero: not at all.
int likeness(Words words) {
  if (words.empty()) return 0;
  const std::string program = name_of(words.front());
  const std::string next = words.size() > 1 ? text_of(words[1]) : "";
  if (is_one_of(program, {"llamafactory-cli", "lmf", "axolotl"})) return next == "train" ? 5 : 0;
  if (program == "swift") return is_one_of(next, {"sft", "pt", "rlhf"}) ? 5 : 0;
  if (program == "tune")
    return next == "run" &&
                   std::ranges::none_of(
                       words,
                       [](const Word& word) {
                         return is_one_of(text_of(word), {"generate", "eleuther_eval", "quantize"});
                       })
               ? 5
               : 0;
  if (program == "run_train.sh") return 5;
  if (program == "trl") return is_one_of(next, {"env", "chat", "vllm-serve"}) ? 0 : 5;
  if (program == "accelerate" && next != "launch") return 0;
  if (program.starts_with("python") &&
      (next.empty() || next == "-c" || next == "-" || next == "-V" || next == "--version"))
    return 0;

  bool has_settings = false;
  bool has_name = false;
  bool is_launched = !program.starts_with("python") && !program.ends_with(".py");
  for (const Word& word : words) {
    const std::string text = plain_key(text_of(word));
    const std::string flag = text.substr(0, text.find('='));
    if (is_one_of(flag, {"pip", "venv", "axolotl.cli.preprocess", "axolotl.cli.inference",
                         "axolotl.cli.merge_lora"}))
      return 0;
    has_settings = has_settings || is_one_of(flag, {"__per_device_train_batch_size",
                                                    "__gradient_accumulation_steps", "__do_train",
                                                    "__num_train_epochs", "__learning_rate", "__lr",
                                                    "__epochs", "__micro_batch_size", "__deepspeed",
                                                    "__deepspeed_config", "__train_iters"});
    is_launched = is_launched || text.starts_with("torch.distributed");
    if (!is_source(word) && !text.starts_with("axolotl.")) continue;
    for (const std::string_view part : {"train", "finetun", "fine_tun", "sft", "dpo"})
      has_name = has_name || holds(shell::base_name(text), part);
  }
  return 1 + (has_settings ? 2 : 0) + (has_name ? 1 : 0) + (is_launched ? 1 : 0);
}

const shell::Invocation* training_command(Job& job) {
  const shell::Invocation* best = nullptr;
  int best_likeness = 0;
  int equals = 0;
  for (const shell::Invocation& each : job.script.invocations) {
    const int found = likeness(without_wrappers(each.words));
    if (found > best_likeness) equals = 0;
    if (found == 0 || found < best_likeness) continue;
    ++equals;
    if (found > best_likeness || (each.certain && !best->certain)) best = &each;
    best_likeness = found;
  }
  if (equals > 1) {
    const Entry here{.at = without_wrappers(best->words).front().text.front().at};
    job.note(&here,
             fmt::format("the script has {} runs that may train, and this is the first.", equals));
  }
  return best;
}

void note_unknown(Job& job, const Word& word) {
  const shell::Letter cause = *shell::unknown_in(word.text);
  const std::string_view source = job.sources.excerpt({cause.at, cause.at + cause.length});
  const Entry here{.at = cause.at};
  job.note(&here, fmt::format("more arguments {} {}, and were not read.",
                              cause.unset ? "may come from" : "depend on",
                              quote(source.substr(0, source.find('\n')))));
}

/// Takes a launcher's own flags, up to the program.
Words read_options(Job& job, Sheet& sheet, Words words) {
  while (!words.empty()) {
    const Word& word = words.front();
    std::size_t values = 0;
    if (is_unknown(word) && !is_flag(word) && std::ranges::any_of(words, is_source)) {
      note_unknown(job, word);
      sheet.add_variable("unknown_options", word.text);
    } else if (!is_flag(word)) {
      break;
    } else {
      const std::string name = plain_key(text_of(word));
      const bool takes_none =
          holds(name, "=") || name.starts_with("__no_") || (name.starts_with("__use_")) ||
          is_one_of(name, {"_m", "_q", "__module", "__standalone", "__run_path", "__multi_gpu",
                           "__cpu", "__debug", "__quiet", "__force_multi", "__save_pid",
                           "__bind_cores_to_rank", "__same_network", "__enable_cpu_affinity"});
      values =
          !takes_none && words.size() > 1 && !is_flag(words[1]) && !is_source(words[1]) ? 1 : 0;
      sheet.add_flag(word, words.subspan(1, values));
    }
    words = words.subspan(1 + values);
  }
  return words;
}

void read_wrappers(Job& job, Words wrappers) {
  for (std::size_t index = 0; index < wrappers.size(); ++index) {
    const Word& word = wrappers[index];
    if (const std::size_t length = shell::assignment_length(word.text); length > 0) {
      const shell::View text = word.text;
      job.environment.add_variable(shell::string_of(text.first(length - 1)), text.subspan(length));
    }
    if (is_one_of(name_of(word), {"srun", "mpirun", "mpiexec"}))
      job.told.launcher = name_of(word) == "srun" ? "srun" : "mpirun";
    if (!job.told.launcher.empty() && is_flag(word)) {
      const bool has_value = index + 1 < wrappers.size() && !is_flag(wrappers[index + 1]);
      add_slurm_option(job, word, wrappers.subspan(index + 1, has_value ? 1 : 0));
    }
  }
}

/// Gives the words from the program on.
Words read_launcher(Job& job, Words words) {
  std::string name = name_of(words.front());
  const auto span_of = [](const Word& word) {
    return word.source ? word.source : shell::span_of(word.text);
  };
  job.launcher_word = span_of(words.front());
  if (name.starts_with("python") || name.ends_with(".py")) {
    if (job.told.launcher.empty()) job.told.launcher = "python";
    if (name.ends_with(".py")) return words;
    job.python_words = job.launcher_word;
    for (words = words.subspan(1);
         !words.empty() && is_flag(words.front()) && text_of(words.front()) != "-m";
         words = words.subspan(1)) {
      if (is_one_of(text_of(words.front()), {"-W", "-X"}) && words.size() > 1)
        words = words.subspan(1);
      if (job.python_words && words.front().source.end > job.python_words.end)
        job.python_words.end = words.front().source.end;
    }
    if (words.size() < 2 || text_of(words.front()) != "-m") return words;
    words = words.subspan(1);
    const std::string module = text_of(words.front());
    name = module.starts_with("torch.distributed") ? "torchrun"
           : module.starts_with("accelerate.")     ? "accelerate-launch"
           : module.starts_with("deepspeed.")      ? "deepspeed"
                                                   : "";
    if (name.empty()) return words;
    job.launcher_word = span_of(words.front());
  }

  if (name == "accelerate" || name == "tune") {
    words = words.subspan(1);
    job.launcher_word = span_of(words.front());
  }
  const bool is_accelerate = name.starts_with("accelerate");
  if (!is_accelerate && !is_one_of(name, {"torchrun", "deepspeed", "ds", "tune"})) return words;
  Sheet& sheet = is_accelerate ? job.accelerate : job.launcher;
  sheet.last_word = job.launcher_word;
  words = read_options(job, sheet, words.subspan(1));
  job.told.launcher = is_accelerate    ? "accelerate"
                      : name == "ds"   ? "deepspeed"
                      : name == "tune" ? "torchrun"
                                       : name;
  if (name == "tune") job.front_end = &torchtune;
  return words;
}

/// `llamafactory-cli train` and its like, which start their own launcher unless they are under one.
Words read_program(Job& job, Words words) {
  if (words.empty()) return words;
  const std::string name = name_of(words.front());
  job.program = text_of(words.front());
  const FrontEnd* const own = is_one_of(name, {"llamafactory-cli", "lmf", "llamafactory.cli"})
                                  ? &llama_factory
                              : name == "swift"   ? &swift
                              : name == "axolotl" ? &axolotl
                              : name == "trl"     ? &trl
                                                  : nullptr;
  if (!own || words.size() < 2) return words.subspan(1);
  job.front_end = own;
  job.program = text_of(words[1]);
  if (is_one_of(job.told.launcher, {"python", "srun", ""}))
    job.told.launcher = own == &axolotl || own == &trl ? "accelerate" : "";
  return words.subspan(2);
}

void read_configs(Job& job, Words loose) {
  Entry naming;
  if (const Entry* flag = job.settings.written(
          {"config", "config_file", "train_args_file", "cfg", "config_path", "args_file"}))
    naming = *flag;
  for (const Word& word : loose) {
    const std::string text = text_of(word);
    if (naming.value.empty() &&
        (text.ends_with(".yaml") || text.ends_with(".yml") || text.ends_with(".json"))) {
      Sheet positional;
      positional.add_variable("config", word.text);
      naming = positional.entries.at("config");
    } else if (shell::unknown_in(word.text)) {
      note_unknown(job, word);
    }
  }
  const bool is_config = naming.value.ends_with(".yaml") || naming.value.ends_with(".yml") ||
                         naming.value.ends_with(".json");
  if (!is_config && job.front_end == &torchtune && !naming.value.empty()) naming.value += ".yaml";
  if ((is_config || job.front_end) && !naming.value.empty() && job.load(job.settings, naming))
    return;

  // Without its config, a front end's defaults would pass for the job's settings.
  const bool is_needed = job.front_end ? !job.settings.written({"model", "model_name_or_path"})
                                       : is_config && job.settings.entries.size() <= 1;
  const auto& files = job.sources.files();
  const bool may_be_given = std::ranges::any_of(
      files, [](const auto& file) { return file.given && kind_of(file) == Kind::front_end; });
  if (may_be_given) return;
  if (is_needed &&
      (!naming.value.empty() || job.front_end == &axolotl || job.front_end == &llama_factory)) {
    throw InputError("",
                     naming.value.empty() || naming.unknown
                         ? "only a run would tell which config the script uses"
                         : fmt::format("the config {} was not found", quote(naming.value)),
                     "put it beside the script, or give it after the script",
                     naming.at == 0 ? job.script_file->path : job.place(&naming));
  }
  if (is_config)
    job.leave_out(&naming, "the file was not found, and its settings may change anything");
}

}  // namespace

void read_script(Job& job, const shell::Sources::File& file) {
  const shell::Environment slurm = read_slurm_header(job, file);
  job.script = shell::follow(file, job.sources, slurm, job.given.per_node);
  const shell::Invocation* const command = training_command(job);
  if (!command) return;
  job.script_file = &file;
  job.folder = command->folder;
  job.told.notes.insert(job.told.notes.end(), job.script.notes.begin(), job.script.notes.end());
  for (const auto& [name, value] : command->environment) job.environment.add_variable(name, value);

  const Words all = command->words;
  const Words words = without_wrappers(all);
  read_wrappers(job, all.first(all.size() - words.size()));
  if (is_source(words.front()) && is_unknown(all.front())) note_unknown(job, all.front());
  for (const auto& [name, value] : command->unexported) {
    const Entry here{.at = value.empty() ? 0 : value.front().at};
    if (!job.environment.find(name) && is_one_of(name, {"CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS",
                                                        "NCCL_P2P_DISABLE", "NCCL_IB_DISABLE"}))
      job.note(&here, fmt::format("{} is set but not exported, so the job does not see it.", name));
  }
  job.settings.last_word = command->last_word;
  const std::vector<Word> loose =
      job.settings.add_arguments(read_program(job, read_launcher(job, words)));
  if (shell::base_name(job.program) == "run_train.sh") read_run_train(job);
  if (!read_torchtitan_config(job, loose)) read_configs(job, loose);

  const Entry* const named = job.accelerate.entries.empty()
                                 ? job.settings.written({"accelerate_config"})
                                 : job.accelerate.written({"config_file"});
  if (named && !job.load(job.accelerate, *named)) {
    job.accelerate.entries["unread_config"] = *named;
  }
}

}  // namespace stepsim::formats::jobs
