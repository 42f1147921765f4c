// Finds the config that torchtitan's command line names.

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "formats/jobs/front_end.hpp"
#include "formats/jobs/kinds.hpp"
#include "formats/jobs/python/recipe.hpp"

namespace stepsim::formats::jobs {
namespace {

/// Its run_train.sh takes these from the environment.
void pass_variable(Job& job, std::string_view variable, Sheet& sheet, const std::string& name) {
  const Entry* const entry = job.environment.find(variable);
  if (!entry || sheet.written({name})) return;
  sheet.entries[name] = *entry;
  sheet.entries[name].name = name;
}

[[noreturn]] void refuse_missing_config(const Job& job, const Entry& naming,
                                        const std::string& file) {
  throw InputError("",
                   naming.unknown ? "only a run would tell which config the script uses"
                                  : fmt::format("the config {} was not found", quote(file)),
                   "put it beside the script, or give it after the script", job.place(&naming));
}

void read_module(Job& job, const Entry& module, const Entry& function) {
  Entry naming = module;
  std::ranges::replace(naming.value, '.', '/');
  naming.value += ".py";
  if (const shell::Sources::File* file = job.file_named(naming); file && is_recipe(file->text)) {
    job.front_end = &torchtitan_recipe;
    return read_recipe(job, *file, &function);
  }
  job.front_end = module.value.starts_with("torchtitan_recipes") ? &torchtitan_recipe : &torchtitan;
  const bool is_own =
      !module.value.starts_with("torchtitan") && !function.value.starts_with(module.value);
  if (is_own || !add_built_in_recipe(job, module.value, function.value))
    refuse_missing_config(job, module, naming.value);
}

}  // namespace

void read_run_train(Job& job) {
  job.told.launcher = "torchrun";
  job.program = "run_train.sh";
  pass_variable(job, "NGPU", job.launcher, "nproc_per_node");
  job.launcher.add_defaults("nproc_per_node=8");
  pass_variable(job, "CONFIG_FILE", job.settings, "job.config_file");
  pass_variable(job, "MODULE", job.settings, "module");
  pass_variable(job, "CONFIG", job.settings, "config");
  if (job.settings.written({"job.config_file", "module"})) return;
  throw InputError("", "run_train.sh was not found, and nothing names a config of torchtitan's",
                   "put the script beside this one, or set CONFIG_FILE, or MODULE and CONFIG",
                   job.script_file->path);
}

bool read_torchtitan_config(Job& job, std::span<const shell::Word> loose) {
  if (const Entry* toml = job.settings.written({"job.config_file"})) {
    job.front_end = &torchtitan;
    const bool may_be_given = std::ranges::any_of(job.sources.files(), [](const auto& file) {
      return file.given && kind_of(file) == Kind::front_end;
    });
    if (!job.load(job.settings, *toml) && !may_be_given)
      refuse_missing_config(job, *toml, toml->value);
    return true;
  }
  const Entry* const module = job.settings.written({"module"});
  const Entry* const function = module ? job.settings.written({"config"}) : nullptr;
  if (!function || !holds(job.program, "train")) return false;
  if (function->value.find('.') != std::string::npos) return false;  // A file: another program's.
  for (const shell::Word& word : loose) {  // 0.3 picks the mode by a subcommand.
    if (shell::starts_with(word.text, "activation-checkpoint:")) {
      job.settings.add_variable("activation_checkpoint.mode",
                                shell::View(word.text).subspan(shell::find(word.text, ':') + 1));
    }
  }
  read_module(job, *module, *function);
  return true;
}

}  // namespace stepsim::formats::jobs
