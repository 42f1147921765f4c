// The line that starts a job which has a config and no script.

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "formats/jobs/editing/puts.hpp"
#include "formats/launch/scripts.hpp"

namespace stepsim::formats::jobs {

std::string start_command(const Job& job, const Wanted& wanted, const std::string& folder) {
  if (job.script_file || !job.config_file) return {};
  const int gpus = wanted.whole("cluster.gpus_per_node");
  const int nodes = wanted.whole("cluster.nodes");
  const auto path_of = [&](const JobFile& file) {
    return shell_word((std::filesystem::path(folder) / shell::base_name(file.path)).string());
  };
  const std::string config = path_of(*job.config_file);
  const FrontEnd& front_end = *job.front_end;
  const bool is_sharded = !is_one_of(job.text("training.strategy"), {"", "single", "ddp"});
  std::string start;
  for (const auto& [key, value] : wanted.values) {
    if (key.starts_with("environment.") && !value.empty())
      start += fmt::format("{}={} ", key.substr(key.find('.') + 1), value);
  }
  if (wanted.number("training.cpu_threads") > 1)
    start += fmt::format("OMP_NUM_THREADS={} ", wanted.whole("training.cpu_threads"));
  const std::string ranks = fmt::format("{}--nproc_per_node {}",
                                        nodes > 1 ? fmt::format("--nnodes {} ", nodes) : "", gpus);

  if (&front_end == &torchtune) {
    const bool is_distributed = gpus * nodes > 1;
    return fmt::format("{}tune run {}{}_finetune_{} --config {}", start,
                       is_distributed ? ranks + ' ' : "",
                       job.facts.contains("training.peft.method") ? "lora" : "full",
                       is_distributed ? "distributed" : "single_device", config);
  }
  if (&front_end == &torchtitan_recipe) {
    if (!folder.empty()) start += fmt::format("PYTHONPATH={} ", shell_word(folder));
    return fmt::format("{}torchrun {} {} {} --config {}", start, ranks, front_end.command,
                       shell_word(std::filesystem::path(job.config_file->path).stem().string()),
                       job.program);
  }
  if (&front_end == &torchtitan)
    return fmt::format("{}torchrun {} {} {}", start, ranks, front_end.command, config);
  if (job.accelerate_file) {
    const std::string program = &front_end == &axolotl         ? "-m axolotl.cli.train"
                                : &front_end == &trl           ? "-m trl.scripts.sft --config"
                                : &front_end == &llama_factory ? "src/train.py"
                                                               : "train.py";
    return fmt::format("{}accelerate launch --config_file {} {} {}", start,
                       path_of(*job.accelerate_file), program, config);
  }
  if (front_end.command.empty())
    return fmt::format("{}torchrun {} train.py {}", start, ranks, config);
  if (!wanted["cluster.gpus_per_node"].empty()) {
    start += "CUDA_VISIBLE_DEVICES=0";
    for (int gpu = 1; gpu < std::min(gpus, 1024); ++gpu) start += fmt::format(",{}", gpu);
    start += ' ';
  }
  const bool starts_torchrun = &front_end == &llama_factory || &front_end == &swift;
  if (starts_torchrun && nodes > 1) start += fmt::format("NNODES={} ", nodes);
  if (&front_end == &llama_factory && (is_sharded || nodes > 1)) start += "FORCE_TORCHRUN=1 ";
  if (&front_end == &swift && (is_sharded || gpus > 1))
    start += fmt::format("NPROC_PER_NODE={} ", gpus);
  return fmt::format("{}{} {}", start, front_end.command, config);
}

}  // namespace stepsim::formats::jobs
