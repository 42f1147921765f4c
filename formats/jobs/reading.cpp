#include "formats/jobs/reading.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/words.hpp"
#include "formats/catalog.hpp"
#include "formats/jobs/kinds.hpp"
#include "formats/jobs/python/recipe.hpp"

namespace stepsim::formats {
namespace jobs {
namespace {

using File = shell::Sources::File;

bool holds_text_of(const Sheet& sheet, const File& file) {
  return !sheet.config.empty() && !file.letters.empty() &&
         sheet.config.front().at == file.letters.front().at;
}

/// A given config counts also where no script names it.
void add_unnamed(Job& job, Sheet& sheet, const File& file) {
  if (sheet.config.empty()) sheet.add_config(file.letters, job.sources);
}

void add_own_config(Job& job, const File& file) {
  if (lower_case(file.path).ends_with(".py")) {
    job.front_end = &torchtitan_recipe;
    return read_recipe(job, file, nullptr);
  }
  add_unnamed(job, job.settings, file);
  if (job.settings.is_toml && !job.front_end && !torchtitan.recognises(job.settings, job.program)) {
    throw InputError("", "is TOML, and not a config of torchtitan's",
                     "a scenario is YAML or JSON; torchtitan's config has a flavor under [model]",
                     file.path);
  }
}

void read_files(Job& job, const std::vector<std::pair<const File*, Kind>>& given) {
  const File* first_script = nullptr;
  for (const auto& [file, kind] : given) {
    if (kind != Kind::script || job.script_file) continue;
    if (!first_script) first_script = file;
    read_script(job, *file);
  }
  if (first_script && !job.script_file) {
    std::string fix =
        "it should start python, torchrun, deepspeed, accelerate launch, "
        "llamafactory-cli, swift, axolotl, trl, tune or run_train.sh";
    for (const std::string& note : job.script.notes) fix.append("\n  ").append(note);
    throw InputError("", "no command in this script trains a model", fix, first_script->path);
  }
  for (const auto& [file, kind] : given) {
    if (kind == Kind::hostfile && job.hosts.empty()) read_hostfile(job, *file);
    if (kind == Kind::fsdp) add_unnamed(job, job.fsdp, *file);
    if (kind == Kind::accelerate && job.accelerate.config.empty() &&
        is_one_of(job.told.launcher, {"", "accelerate"})) {
      add_unnamed(job, job.accelerate, *file);
      job.accelerate_file = file;
    }
    if (kind == Kind::front_end && job.settings.config.empty()) {
      add_own_config(job, *file);
      job.config_file = file;
    }
  }
}

bool reads_images(const Job& job) {
  const Catalog::Row* const row = model_catalog().find(job.text("model"));
  const Node* const type = row ? row->value.find("config")->find("model_type") : nullptr;
  return type ? is_one_of(*type->text(), {"resnet", "vit", "convnext"})
              : job.facts.contains("training.image_size");
}

void list_open_keys(Job& job) {
  const auto open = [&](std::string_view key, std::string why) {
    if (!job.facts.contains(key)) job.miss(key, std::move(why), 0, false);
  };
  open("model", "the files name no model");
  const Entry* const resource = job.slurm.find({"gres", "gpus_per_node", "gpus", "constraint"});
  open("cluster.gpu",
       resource ? fmt::format("{} does not say exactly which GPU", written_text(*resource))
                : "the files do not say which GPU");
  open("cluster.gpus_per_node", "the files do not say how many GPUs the job takes");
  if (job.amount("cluster.nodes") > 1) open("cluster.network.speed", "the job spans several nodes");
  open("training.micro_batch", "the files give no batch size");
  if (!reads_images(job)) open("training.seq_len", "the files give no length");
  if (job.text("data.padding") == "longest")
    open("data.lengths.mean", "the length is only a cut-off, and shorter texts run faster");
}

void tell_settings(Job& job) {
  const std::initializer_list<std::pair<const char*, const Sheet&>> sheets{
      {"", job.slurm},
      {"", job.settings},
      {"launcher.", job.launcher},
      {"accelerate.", job.accelerate},
      {"deepspeed.", job.deepspeed}};
  for (const auto& [prefix, sheet] : sheets) {
    for (const auto& [name, entry] : sheet.entries) {
      if (entry.unknown || entry.is_section || entry.value == "null" || entry.value == "None")
        continue;
      const bool is_switch = is_one_of(entry.word(), {"true", "false"});
      job.told.settings[prefix + name] = {is_switch ? entry.word() : entry.value,
                                          job.place(&entry)};
    }
  }
  for (const auto& [name, entry] : job.environment.entries) {
    if (!entry.unknown) job.told.environment[name] = {entry.value, job.place(&entry)};
  }
}

}  // namespace

const FrontEnd& front_end_of(const Sheet& settings, std::string_view program) {
  for (const FrontEnd* each :
       {&torchtune, &torchtitan, &megatron, &llama_factory, &swift, &axolotl, &trl, &trainer}) {
    if (each->recognises(settings, program)) return *each;
  }
  return own_script;
}

void read_job(Job& job) {
  std::vector<std::pair<const File*, Kind>> given;
  for (const File& file : job.sources.files()) {
    if (file.given) given.emplace_back(&file, kind_of(file));
  }
  read_files(job, given);
  if (!job.front_end) job.front_end = &front_end_of(job.settings, job.program);
  for (const FrontEnd* each = job.front_end; each; each = each->base)
    job.settings.add_defaults(each->defaults);
  job.told.front_end = job.front_end->name;

  read_cluster(job);
  job.front_end->read(job);
  read_environment(job);
  read_unmodelled(job);
  list_open_keys(job);

  for (const auto& [file, kind] : given) {
    const Sheet& sheet = kind == Kind::deepspeed    ? job.deepspeed
                         : kind == Kind::accelerate ? job.accelerate
                                                    : job.settings;
    const bool is_config =
        kind == Kind::deepspeed || kind == Kind::accelerate || kind == Kind::front_end;
    if (is_config && !holds_text_of(sheet, *file))
      job.note(nullptr, fmt::format("The job does not use {}, so it was not read.", file->path));
  }
}

}  // namespace jobs

ImportedJob import_job(const std::vector<JobFile>& files, shell::Sources::Disk disk,
                       GpuCount count) {
  jobs::Job job(files, disk, count);
  jobs::read_job(job);
  jobs::tell_settings(job);
  jobs::tell_unread(job);

  ImportedJob imported;
  const Place by_default = Place::named(std::string(default_place));
  for (const auto& [key, fact] : job.facts) {
    job.told.origins[key] = {jobs::value_text(fact.value), fact.value.place.text()};
    imported.keys.emplace_back(key,
                               fact.value.place.source ? fact.value : fact.value.at(by_default));
  }
  for (const shell::Sources::File& file : job.sources.files())
    job.told.files.push_back({file.path, file.text, file.given});
  job.told.gpus_per_node = count.per_node;
  job.told.nodes = count.nodes;
  imported.files = std::move(job.told);
  return imported;
}

}  // namespace stepsim::formats
