#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "formats/shell/shell.hpp"

namespace stepsim::formats::shell {
namespace {

constexpr std::size_t most_notes = 8;

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> candidates) {
  return std::ranges::find(candidates, name) != candidates.end();
}

/// Programs that start the command in their arguments.
bool is_wrapper(std::string_view name) {
  return is_one_of(
      name, {"nohup",  "env",        "time",    "exec",    "command",     "sudo",      "setsid",
             "stdbuf", "nice",       "timeout", "numactl", "taskset",     "srun",      "sbatch",
             "mpirun", "mpiexec",    "docker",  "podman",  "singularity", "apptainer", "conda",
             "mamba",  "micromamba", "uv",      "poetry",  "pixi",        "nsys",      "screen"});
}

bool is_shell(std::string_view name) { return is_one_of(name, {"bash", "sh", "zsh", "dash"}); }

bool is_script_name(std::string_view name) {
  return name.ends_with(".sh") || name.ends_with(".sbatch") || name.ends_with(".slurm");
}

std::string program_of(const Word& word) { return base_name(string_of(word.text)); }

}  // namespace

bool runs_python(std::string_view program) {
  return program.starts_with("python") || program.ends_with(".py") ||
         is_one_of(program,
                   {"torchrun", "deepspeed", "ds", "accelerate", "accelerate-launch",
                    "llamafactory-cli", "lmf", "swift", "axolotl", "tune", "trl", "run_train.sh"});
}

void Shell::print(View text) {
  spend(text.size());
  if (output_) append(*output_, text);
}

Truth Shell::run_simple(const Command& command) {
  const std::span<const View> all = command.words;
  std::size_t assignments = 0;
  while (assignments < all.size() && assignment_length(all[assignments]) > 0) ++assignments;
  const std::span<const View> written = all.subspan(assignments);
  if (written.empty()) {
    for (const View word : all) assign(word);
    return Truth::yes;
  }
  if (const std::string name = string_of(written.front());
      is_one_of(name, {"export", "local", "declare", "typeset", "readonly"})) {
    declare(name, written.subspan(1));
    return Truth::yes;
  }

  std::vector<Word> words = expand_words(written);
  Variables outside;
  for (const View word : all.first(assignments)) {
    const std::string name = string_of(word.first(name_length(word)));
    outside.emplace(name, state_.variables[name]);
    assign(word);
    state_.variables[name].exported = true;
  }
  const Truth status = call(std::move(words), extent_of(written.back()));
  for (auto& [name, variable] : outside) state_.variables[name] = std::move(variable);
  return status;
}

Truth Shell::call(std::vector<Word> words, Span last_word) {
  if (words.empty()) return Truth::yes;
  const std::string name = string_of(words.front().text);
  if (const auto function = functions_.find(name); function != functions_.end())
    return call_function(*function->second, words);
  if (const auto status = call_builtin(words)) return *status;
  if (const auto status = call_script(words, last_word)) return *status;

  if (name.starts_with("--") && script_.notes.size() < most_notes) {
    script_.notes.push_back(fmt::format(
        "{}: {} and what follows it never reach the program: the line before does not end in a "
        "backslash, or has a blank or a comment after it.",
        sources_.place(address_).text(), quote(name)));
  }
  if (base_name(name) == "tee") {
    spend(input_.size());
    if (words.size() > 1) script_.written[program_of(words.back())] = input_;
    print(input_);
    return Truth::yes;
  }
  spend(input_.size());
  int gpus = gpus_;
  if (const auto visible = value_of("CUDA_VISIBLE_DEVICES");
      visible && !visible->empty() && !unknown_in(visible->front()) && name != "nvidia-smi") {
    gpus = static_cast<int>(split(visible->front(), ",").size());
  }
  if (const auto printed = utility_output(words, input_, state_.folder, gpus)) {
    print(*printed);
    if (unknown_in(*printed)) return Truth::presumed;
    return name == "grep" ? truth_of(!printed->empty()) : Truth::yes;
  }
  Text printed = unknown_text();
  printed.front().counts_gpus = unknown_in(input_) && unknown_in(input_)->counts_gpus;
  print(printed);
  record(std::move(words), last_word);
  return Truth::presumed;
}

void Shell::record(std::vector<Word> words, Span last_word) {
  const std::string program = program_of(words.front());
  if (!is_wrapper(program) && !runs_python(program) && !unknown_in(words.front().text)) return;
  // A blank after a line's backslash ends the command with one more word.
  if (words.size() > 1 && string_of(words.back().text) == " ") words.pop_back();
  for (const Word& word : wrappers_) spend(1 + word.text.size());
  words.insert(words.begin(), wrappers_.begin(), wrappers_.end());
  Invocation invocation{.words = std::move(words),
                        .folder = state_.folder,
                        .last_word = last_word,
                        .certain = certain_};
  constexpr std::size_t longest_value = 1024;  // Longer ones are lists of flags, not settings.
  for (const auto& [name, variable] : state_.variables) {
    spend(1);
    if (!variable.items || variable.items->empty()) continue;
    const Text& value = variable.items->front();
    const bool may_matter = variable.exported || name.starts_with("NCCL_") ||
                            name.starts_with("CUDA_") || name.starts_with("OMP_");
    if (value.size() > longest_value || !may_matter) continue;
    spend(name.size() + value.size());
    (variable.exported ? invocation.environment : invocation.unexported)[name] = value;
  }
  script_.invocations.push_back(std::move(invocation));
}

Truth Shell::call_function(const Command& body, std::span<const Word> words) {
  Items outside = state_.arguments;
  for (const Text& argument : outside) spend(1 + argument.size());
  set_arguments(words.subspan(1));
  shadowed_.emplace_back();
  const Truth status = run(body);
  for (auto& [name, variable] : shadowed_.back()) state_.variables[name] = std::move(variable);
  shadowed_.pop_back();
  state_.arguments = std::move(outside);
  jump_ = Jump::none;
  return status;
}

/// Scripts that set up a shell or a package manager say nothing of the job.
const Sources::File* Shell::script_named(const Word& name) {
  const std::string path = string_of(name.text);
  const std::string file = base_name(path);
  if (file.starts_with("activate") || file.ends_with("rc") || file.ends_with("profile") ||
      path.find("/etc/") != std::string::npos || path.starts_with("/opt/intel") ||
      path.starts_with("/usr/")) {
    return nullptr;
  }
  spend(256 * (1 + path.size() / 16));
  return sources_.find(path, state_.folder, address_);
}

Truth Shell::run_file(const Sources::File& file, std::span<const Word> arguments) {
  if (!arguments.empty()) set_arguments(arguments);
  Variable outer = state_.variables["BASH_SOURCE"];
  set("BASH_SOURCE", text_of(full_path(file.path)));
  const Truth status = run_text(file.letters);
  state_.variables["BASH_SOURCE"] = std::move(outer);
  jump_ = Jump::none;
  return status;
}

/// `bash -c TEXT`, `bash FILE` and `./FILE`, also behind wrappers such as `srun`.
std::optional<Truth> Shell::call_script(std::span<const Word> words, Span last_word) {
  const auto starts = [](const Word& word) {
    return is_shell(program_of(word)) || is_script_name(program_of(word));
  };
  const auto program = std::ranges::find_if(words, starts);
  if (program == words.end()) return std::nullopt;
  if (program != words.begin() && !is_wrapper(program_of(words.front()))) return std::nullopt;

  auto operand = program;
  bool is_text = false;
  if (is_shell(program_of(*program))) {
    for (++operand; operand != words.end() && starts_with(operand->text, "-"); ++operand)
      is_text =
          is_text || (!starts_with(operand->text, "--") && operand->text.back().character == 'c');
  }
  const bool from_input = operand == words.end();
  const Sources::File* file = is_text || from_input ? nullptr : script_named(*operand);
  const auto written =
      from_input ? script_.written.end() : script_.written.find(program_of(*operand));
  if (!from_input && !is_text && !file && written == script_.written.end()) {
    if (runs_python(program_of(*operand))) {  // torchtitan's launcher, whose work is known.
      std::vector<Word> started(words.begin(), program);
      started.insert(started.end(), operand, words.end());
      record(std::move(started), last_word);
    } else if (script_.notes.size() < most_notes) {
      script_.notes.push_back(fmt::format("{}: the script {} was not found, so it was not read.",
                                          sources_.place(address_).text(),
                                          quote(string_of(operand->text))));
    }
    return Truth::presumed;
  }

  const std::size_t outer_wrappers = wrappers_.size();
  wrappers_.insert(wrappers_.end(), words.begin(), program);
  const Truth status = in_subshell([&] {
    std::erase_if(state_.variables, [](const auto& entry) { return !entry.second.exported; });
    for (const Word& word : std::span(words.begin(), program)) {
      if (const std::size_t length = assignment_length(word.text); length > 0) {
        const std::string name = string_of(View(word.text).first(length - 1));
        set(name, copy_of(View(word.text).subspan(length)));
        state_.variables[name].exported = true;
      }
    }
    if (from_input) return run_text(std::exchange(input_, unknown_text()));
    if (is_text) return run_text(operand->text);
    set_arguments({operand + 1, words.end()});
    if (written != script_.written.end()) return run_text(written->second);
    state_.arguments.front() = text_of(full_path(file->path));
    return run_file(*file, {});
  });
  wrappers_.resize(outer_wrappers);
  return status;
}

}  // namespace stepsim::formats::shell
