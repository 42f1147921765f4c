#include "formats/jobs/kinds.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/words.hpp"
#include "formats/field.hpp"
#include "formats/files.hpp"
#include "formats/jobs/python/recipe.hpp"
#include "formats/toml/toml.hpp"

namespace stepsim::formats {
namespace jobs {
namespace {

std::string_view without_mark(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

std::string extension_of(const std::string& path) {
  const std::string name = lower_case(shell::base_name(path));
  return name.substr(std::min(name.rfind('.'), name.size()));
}

/// The lines that are neither empty nor comments.
std::vector<std::string> code_lines(std::string_view text) {
  std::vector<std::string> lines = split(without_mark(text), "\r\n");
  std::erase_if(lines, [](const std::string& line) {
    return trimmed(line).empty() || trimmed(line).starts_with('#');
  });
  return lines;
}

Kind kind_by_name(const JobFile& file) {
  const std::string_view text = without_mark(file.text);
  const std::string extension = extension_of(file.path);
  const bool has_interpreter = text.starts_with("#!");
  if (extension == ".toml" || (extension.empty() && starts_as_toml(text)) ||
      (extension == ".py" && is_recipe(text)))
    return Kind::front_end;
  if (extension == ".py" || extension == ".ipynb" ||
      (has_interpreter && holds(text.substr(0, text.find('\n')), "python"))) {
    throw InputError("", "Python source is not read",
                     "give the script or the command line that starts it, or its config",
                     file.path);
  }
  const bool is_script = has_interpreter || is_one_of(extension, {".sh", ".bash", ".zsh", ".sbatch",
                                                                  ".slurm", ".env"});
  return is_script ? Kind::script : Kind::other;
}

Kind kind_by_lines(const JobFile& file) {
  const std::vector<std::string> lines = code_lines(file.text);
  const auto is_host = [](const std::string& line) {
    const std::vector<std::string> words = split(line, " \t");
    return words.size() > 1 && words[1].starts_with("slots=");
  };
  if (std::ranges::any_of(lines, is_host)) return Kind::hostfile;
  const auto starts_python = [](const std::string& line) {
    const std::vector<std::string> words = split(line, " \t\"!");
    return words.size() > 1 && !words.front().ends_with(':') && words.front() != "-" &&
           std::ranges::any_of(words, [](const std::string& word) {
             return !word.ends_with(':') && shell::runs_python(shell::base_name(word));
           });
  };
  const bool is_config = is_one_of(extension_of(file.path), {".json", ".yaml", ".yml"});
  return !is_config && std::ranges::any_of(lines, starts_python) ? Kind::script : Kind::other;
}

bool is_scenario(const Node& root) {
  if (!root.map()) return root.list() != nullptr;
  return std::ranges::any_of(*root.map(), [](const auto& member) {
    const std::string key = plain_key(member.first);
    return is_one_of(key.substr(0, key.find('.')),
                     {"cluster", "training", "collective", "observed", "plan", "prices"});
  });
}

Kind kind_by_keys(const Node& root) {
  if (!root.map() || is_scenario(root)) return Kind::other;
  Sheet sheet;
  for (const auto& [name, value] : *root.map()) {
    sheet.entries[plain_key(name)] = {.value = "true", .form = Form::config};
    if (!value.map()) continue;
    for (const auto& member : *value.map()) {
      const bool is_arguments = name.ends_with("_args") || name.ends_with("_arguments");
      const std::string inner = is_arguments ? member.first : dotted(name, member.first);
      sheet.entries[plain_key(inner)] = {.value = "true", .form = Form::config};
    }
  }
  if (sheet.find({"distributed_type", "compute_environment", "num_processes"}))
    return Kind::accelerate;
  if (sheet.find(
          {"zero_optimization", "train_micro_batch_size_per_gpu", "fp16.enabled", "bf16.enabled"}))
    return Kind::deepspeed;
  // A scenario with a key in the wrong place is better served by a scenario's errors.
  const bool may_be_scenario =
      sheet.find("model") && !sheet.find({"dataset", "output_dir", "model._component_"});
  if (!may_be_scenario && &front_end_of(sheet, "") != &own_script) return Kind::front_end;
  if (sheet.find("train_batch_size") && !may_be_scenario) return Kind::deepspeed;
  const bool is_fsdp =
      sheet.find({"transformer_layer_cls_to_wrap", "fsdp_transformer_layer_cls_to_wrap",
                  "reshard_after_forward", "backward_prefetch", "auto_wrap_policy",
                  "activation_checkpointing", "cpu_offload", "version"});
  return is_fsdp && !sheet.find({"model", "model_type"}) ? Kind::fsdp : Kind::other;
}

/// For a file that is not valid as it stands.
Kind kind_of_relaxed(const JobFile& file) {
  std::string text(without_mark(file.text));
  if (!holds(text, "\n")) std::ranges::replace(text, '\r', '\n');
  try {
    const Node root = parse_config(text, Place::named(file.path));
    if (is_scenario(root)) return Kind::other;
    if (const Kind kind = kind_by_keys(root); kind != Kind::other) return kind;
  } catch (const InputError&) {
    if (starts_as_json(text) && holds(text, "zero_optimization")) return Kind::deepspeed;
  }
  return kind_by_lines(file);
}

}  // namespace

Kind kind_of(const shell::Sources::File& file) {
  const Kind kind = kind_by_name(file);
  return kind == Kind::other ? kind_of_relaxed(file) : kind;
}

}  // namespace jobs

std::optional<Node> scenario_in(const JobFile& file) {
  using jobs::Kind;
  if (file.text.size() > shell::largest_job_file) {
    const std::string_view start = trimmed(jobs::without_mark(file.text)).substr(0, 2);
    if (!start.starts_with('[') && start != "- ") {
      throw InputError("", "a script or config may have 16 MB at most",
                       "is this the right file? Only a list of scenarios may be larger", file.path);
    }
  }
  if (jobs::kind_by_name(file) != Kind::other) return std::nullopt;
  Node root;
  try {
    root = read_text(file.text, {file.path, shell::folder_of(file.path)});
  } catch (const InputError&) {
    if (file.text.size() > shell::largest_job_file || jobs::kind_of_relaxed(file) == Kind::other)
      throw;
    return std::nullopt;
  }
  if (jobs::is_scenario(root) || jobs::kind_of_relaxed(file) == Kind::other) return root;
  return std::nullopt;
}

}  // namespace stepsim::formats
