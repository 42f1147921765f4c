// The line that starts a job which has a config and no script.

#include <fmt/format.h>

#include <algorithm>

#include "formats/jobs/editing/puts.hpp"

namespace stepsim::formats::jobs {

std::string start_command(const Job& job, const Wanted& wanted) {
  if (job.script_file || !job.config_file) return {};
  const int gpus = wanted.whole("cluster.gpus_per_node");
  const int nodes = wanted.whole("cluster.nodes");
  const std::string config = shell::base_name(job.config_file->path);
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
    return fmt::format("{}torchrun {} {} {} --config {}", start, ranks, front_end.command,
                       config.substr(0, config.rfind('.')), job.program);
  }
  if (&front_end == &torchtitan)
    return fmt::format("{}torchrun {} {} {}", start, ranks, front_end.command, config);
  if (job.accelerate_file) {
    const std::string program = &front_end == &axolotl         ? "-m axolotl.cli.train"
                                : &front_end == &trl           ? "-m trl.scripts.sft --config"
                                : &front_end == &llama_factory ? "src/train.py"
                                                               : "train.py";
    return fmt::format("{}accelerate launch --config_file {} {} {}", start,
                       shell::base_name(job.accelerate_file->path), program, config);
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
