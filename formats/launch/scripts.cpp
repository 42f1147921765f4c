#include "formats/launch/scripts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "core/degrees.hpp"
#include "core/key_changes.hpp"
#include "core/words.hpp"
#include "formats/json.hpp"
#include "formats/launch/configs.hpp"

namespace stepsim::formats {
namespace {

std::string value_words(const std::string& key, const Node& value) {
  if (key == "model_name_or_path") return "\"$MODEL\"";
  if (key == "deepspeed" || key == "fsdp_config") return '"' + *value.text() + '"';
  if (value.text()) return shell_word(*value.text());
  if (!value.list()) return shell_word(trimmed(json_text(value, Layout::one_line)));
  std::vector<std::string> words;
  words.reserve(value.list()->size());
  for (const Node& item : *value.list()) words.push_back(value_words(key, item));
  return joined(words, " ");
}

std::string array_of(std::string_view name, const Node::Map& arguments) {
  std::string text = fmt::format("{}=(\n", name);
  for (const auto& [key, value] : arguments)
    text += fmt::format("  --{} {}\n", key, value_words(key, value));
  return text + ")\n";
}

std::string trainer_lines(const Scenario& scenario, const std::string& model) {
  Node::Map arguments = model_arguments(scenario, model);
  if (scenario.training.strategy == Strategy::layer_split)
    arguments.emplace_back("device_map", "auto");
  std::string text = fmt::format(
      "\n# The name or folder that from_pretrained takes.\nMODEL=${{MODEL:-{}}}\n"
      "# Named as in TRL's scripts. Rename or drop what your own script does not take.\n{}",
      shell_word(model), array_of("MODEL_FLAGS", arguments));
  if (!Node(arguments).find("dtype"))
    text += "# Load the model in fp32: the Trainer alone keeps no other master copy.\n";
  if (scenario.training.strategy == Strategy::layer_split)
    text += "# Load the model with device_map=\"auto\", which deals its layers to the GPUs.\n";
  return text + "\n# transformers.TrainingArguments\n" +
         array_of("TRAINER_FLAGS", trainer_arguments(scenario, std::string(here)));
}

/// A loop of the user's own has no flags that we know.
std::string settings_lines(const Plan& plan) {
  std::string text = "\n# Set these in the job's own configuration:\n";
  for (const auto& [key, value] : changes_between(Scenario{}, plan.scenario)) {
    if (key.starts_with("training.") && value.find_first_of("\r\n") == std::string::npos)
      text += fmt::format("#   {}: {}\n", key.substr(9), value);
  }
  const Training& training = plan.result().scenario.training;
  if (*training.micro_batch == 1) text += "#   micro_batch: 1\n";
  if (*training.grad_accum == 1) text += "#   grad_accum: 1\n";
  if (uses_deepspeed(training))
    text += fmt::format("# Hand {} to deepspeed.initialize.\n", deepspeed_file);
  return text;
}

std::string launcher_of(const Scenario& scenario) {
  const Training& training = scenario.training;
  const int nodes = *scenario.cluster.nodes;
  const bool is_one_process = training.strategy == Strategy::layer_split ||
                              training.strategy == Strategy::dp ||
                              (training.strategy == Strategy::single && !uses_deepspeed(training));
  if (is_one_process && !has_degrees(*training.framework)) return "python";
  // FSDP 2 has its replicas from a device mesh, which only Accelerate's file describes.
  if (training.strategy == Strategy::hsdp && training.framework == Framework::hf_trainer &&
      training.fsdp_version == 2) {
    return fmt::format("accelerate launch --config_file \"{}/{}\"{}", here, accelerate_file,
                       nodes == 1
                           ? ""
                           : " --machine_rank \"$NODE_RANK\" \\\n  --main_process_ip "
                             "\"$MASTER_ADDR\" --main_process_port \"${MASTER_PORT:-29500}\"");
  }
  if (nodes == 1)
    return fmt::format("torchrun --standalone --nproc_per_node {}", scenario.cluster.gpus());
  return fmt::format(
      "torchrun --nnodes {} --nproc_per_node {} --node_rank \"$NODE_RANK\" \\\n  --master_addr "
      "\"$MASTER_ADDR\" --master_port \"${{MASTER_PORT:-29500}}\"",
      nodes, *scenario.cluster.gpus_per_node);
}

}  // namespace

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char each) {
    return std::isalnum(each) || std::string_view("_-./,:+@").find(each) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word = "'";
  for (const char each : text) word += each == '\'' ? "'\\''" : std::string(1, each);
  return word + '\'';
}

Launch script_launch(const Plan& plan, const std::string& program, const std::string& model) {
  const Scenario& scenario = plan.result().scenario;
  const Training& training = scenario.training;
  Launch launch{.command = shell_word(program)};
  if (training.framework != Framework::hf_trainer) {
    launch.settings = settings_lines(plan);
    return launch;
  }
  launch.settings = trainer_lines(scenario, model);
  launch.command += R"( "${MODEL_FLAGS[@]}" "${TRAINER_FLAGS[@]}")";
  if (uses_fsdp(training) && training.fsdp_version == 1) {
    launch.exports =
        fmt::format("export FSDP_SHARDING_STRATEGY={}  # Its default beats the Trainer's flags.\n",
                    *fsdp_config(training).find("sharding_strategy")->text());
  }
  return launch;
}

std::string launch_script(const Plan& plan, const Launch& launch) {
  const Scenario& scenario = plan.result().scenario;
  const Training& training = scenario.training;
  std::string text =
      "#!/usr/bin/env bash\n"
      "# Written by stepsim plan. Its arguments go on to the training script.\n"
      "set -euo pipefail\n";
  const std::string launcher = launcher_of(scenario);
  if ((launch.exports + launch.settings + launcher).find(here) != std::string::npos)
    text += "HERE=$(dirname \"$0\")\n";
  if (*scenario.cluster.nodes > 1) {
    text +=
        "\n# Run it on every node, with MASTER_ADDR the first node's address.\n"
        "NODE_RANK=${NODE_RANK:-${SLURM_NODEID:-0}}\n";
  }
  text += fmt::format(
      "\nexport CUDA_DEVICE_ORDER=PCI_BUS_ID  # The numbers that nvidia-smi shows.\n"
      "export CUDA_VISIBLE_DEVICES={}\n{}",
      devices_text(plan), launch.exports);
  if (training.cpu_threads.has_value()) {
    text += fmt::format("export OMP_NUM_THREADS={}  # torchrun would leave each rank one thread.\n",
                        *training.cpu_threads);
  }
  return text + fmt::format("{}\n{} \\\n  {} \"$@\"\n", launch.settings, launcher, launch.command);
}

std::string slurm_script(const Plan& plan, const std::string& folder) {
  const Cluster& cluster = plan.result().scenario.cluster;
  return fmt::format(
      "#!/usr/bin/env bash\n"
      "# Written by stepsim plan. Submit it with sbatch, and your partition and time limit.\n"
      "#SBATCH --nodes={}\n"
      "#SBATCH --ntasks-per-node=1\n"
      "#SBATCH --gpus-per-node={}\n"
      "#SBATCH --exclusive\n"
      "set -euo pipefail\n\n"
      "MASTER_ADDR=$(scontrol show hostnames \"$SLURM_JOB_NODELIST\" | sed -n 1p)\n"
      "export MASTER_ADDR\n"
      "srun --cpus-per-task=\"$SLURM_CPUS_ON_NODE\" bash {} \"$@\"\n",
      *cluster.nodes, plan.devices.back() + 1, shell_word(folder + "/launch.sh"));
}

}  // namespace stepsim::formats
