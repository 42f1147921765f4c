#include "formats/launch/files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "core/error.hpp"
#include "core/words.hpp"
#include "formats/catalog.hpp"
#include "formats/json.hpp"
#include "formats/launch/configs.hpp"
#include "formats/launch/frameworks.hpp"
#include "formats/launch/scripts.hpp"
#include "formats/plan/answer.hpp"

namespace stepsim::formats {
namespace {

namespace fs = std::filesystem;

std::string json_file(const Node& node) { return std::string(trimmed(json_text(node))) + '\n'; }

/// Values are written as JSON, which YAML reads back as they are: "no" stays a text.
std::string yaml_lines(const Node::Map& members, std::size_t indent = 0) {
  std::string text;
  for (const auto& [key, value] : members) {
    text.append(indent, ' ').append(key);
    text += value.map() ? ":\n" + yaml_lines(*value.map(), indent + 2)
                        : fmt::format(": {}\n", trimmed(json_text(value, Layout::one_line)));
  }
  return text;
}

/// What from_pretrained takes: a folder, or a name on the Hub.
std::string pretrained_name(const std::string& written, const ModelConfig& config) {
  if (written.empty()) return "path/to/model";
  if (const Catalog::Row* row = model_catalog().find(config.name)) {
    if (written.find('/') != std::string::npos) return written;
    const auto published = std::ranges::find_if(row->aliases, [](const std::string& alias) {
      return alias.find('/') != std::string::npos;
    });
    return published == row->aliases.end() ? written : *published;
  }
  std::error_code failure;
  const fs::path path = fs::absolute(config.name, failure);
  if (!fs::exists(path, failure)) return written;
  return fs::is_directory(path, failure) ? path : path.parent_path();
}

bool suits_llama_factory(const Training& training) {
  return training.seq_len.has_value() && !training.target_len.has_value() &&
         training.peft.method != PeftMethod::prefix && training.strategy != Strategy::dp &&
         training.strategy != Strategy::layer_split &&
         !(training.strategy == Strategy::hsdp && training.fsdp_version == 2);
}

/// For every framework but those that have files of their own.
std::vector<OutputFile> script_files(const Plan& plan, const LaunchNames& given,
                                     const std::string& folder) {
  const std::string model = pretrained_name(given.model, *plan.scenario.model);
  const Scenario& scenario = plan.result().scenario;
  const Training& training = scenario.training;
  const bool trainer = training.framework == Framework::hf_trainer;
  const std::string program = given.program.empty() ? "train.py" : given.program;
  std::vector<OutputFile> files{
      {"launch.sh", launch_script(plan, script_launch(plan, program, model))}};
  if (uses_deepspeed(training))
    files.push_back({deepspeed_file, json_file(deepspeed_config(plan.result()))});
  if (trainer || training.framework == Framework::pytorch) {
    files.push_back({accelerate_file, "# For accelerate launch --config_file.\n" +
                                          yaml_lines(*accelerate_config(plan, folder).map())});
  }
  if (trainer) {
    if (uses_fsdp(training)) files.push_back({fsdp_file, json_file(fsdp_config(training))});
    files.push_back({"trainer_args.json", json_file(trainer_arguments(scenario, folder))});
  }
  if (trainer && suits_llama_factory(training)) {
    const int nodes = *scenario.cluster.nodes;
    std::string launcher =
        nodes == 1 ? "" : fmt::format("NNODES={} NODE_RANK=... MASTER_ADDR=... ", nodes);
    if (training.cpu_threads.has_value())
      launcher += fmt::format("OMP_NUM_THREADS={} ", *training.cpu_threads);
    files.push_back({"llamafactory.yaml",
                     fmt::format("# Add dataset, template and output_dir, and start it with\n"
                                 "#   CUDA_VISIBLE_DEVICES={} FORCE_TORCHRUN=1 {}llamafactory-cli "
                                 "train llamafactory.yaml\n{}",
                                 devices_text(plan), launcher,
                                 yaml_lines(llama_factory_keys(scenario, model, folder)))});
  }
  return files;
}

}  // namespace

LaunchFiles launch_files(const Plan& plan, const LaunchNames& given) {
  // With "/." the normal form always ends in a slash.
  const std::string folder = fs::absolute(given.folder + "/.").lexically_normal().parent_path();
  const Scenario& scenario = plan.result().scenario;
  const Framework framework = *scenario.training.framework;
  LaunchFiles launch = framework == Framework::megatron ? megatron_files(plan, given.program)
                       : framework == Framework::torchtitan
                           ? torchtitan_files(plan, given.program)
                           : LaunchFiles{script_files(plan, given, folder)};
  std::vector<OutputFile>& files = launch.files;
  if (*scenario.cluster.nodes > 1)
    files.insert(files.begin() + 1, {"launch.sbatch", slurm_script(plan, folder)});
  files.push_back({"scenario.json", json_file(plan_scenario_node(plan))});
  return launch;
}

std::vector<OutputFile> edited_files(const JobEdits& edits) {
  std::vector<OutputFile> files;
  if (edits.files.empty()) return files;
  const auto whole = [](const std::string& path) { return fs::absolute(path).lexically_normal(); };
  const fs::path home = whole(edits.files.front().path).parent_path();
  for (const EditedFile& file : edits.files) {
    fs::path name = whole(file.path).lexically_relative(home);
    if (name.empty() || *name.begin() == "..") name = name.filename();
    if (std::ranges::count(files, name.string(), &OutputFile::name) > 0) {
      throw InputError("", "two of the job's files have this name, so nothing was written",
                       "rename one, or make the changes by hand", file.path);
    }
    files.push_back({name, file.text});
  }
  return files;
}

}  // namespace stepsim::formats
