#include "calibrate/checks/check.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace stepsim::calibrate {

int Patient::ranks() const {
  if (job) {
    const Setting<Strategy>& strategy = job->training.strategy;
    const bool one_process = strategy == Strategy::dp || strategy == Strategy::layer_split;
    return one_process ? 1 : *job->cluster.gpus_per_node;
  }
  const int launched = leading_count(system.variables["LOCAL_WORLD_SIZE"]);
  return std::max(1, launched > 0 ? launched : static_cast<int>(system.gpus.size()));
}

std::optional<int> Patient::nodes() const {
  if (job) return *job->cluster.nodes;
  const int allotted = leading_count(system.variables["SLURM_JOB_NUM_NODES"]);
  return allotted > 0 ? std::optional(allotted) : std::nullopt;
}

void CheckOutcome::show(std::string cause, std::string evidence, std::string fix) {
  findings.push_back(
      {.cause = std::move(cause), .evidence = std::move(evidence), .fix = std::move(fix)});
}

void CheckOutcome::suspect(std::string cause, std::string evidence, std::string fix,
                           std::string check) {
  show(std::move(cause), std::move(evidence), std::move(fix));
  findings.back().certainty = Certainty::suspected;
  findings.back().check = std::move(check);
}

std::string why_gpus_unknown(const System& system) {
  using enum GpuDriver::Outcome;
  if (system.driver.outcome == silent) {
    return "NVIDIA's driver did not answer in time. Without persistence mode it is slow to start: "
           "try --wait 30s. If nvidia-smi hangs too, so does the driver";
  }
  if (system.driver.outcome == failed) return "NVIDIA's driver does not work";
  if (system.gpus.empty()) return "no NVIDIA GPU is visible";
  if (system.driver.outcome == unrecorded) return "the tree holds no answers of NVIDIA's driver";
  return system.driver.outcome == absent ? "NVIDIA's driver is not available here" : "";
}

std::string gpus_text(const std::vector<int>& indices) {
  std::string text = indices.size() == 1 ? "GPU " : "GPUs ";
  for (std::size_t at = 0; at < indices.size(); ++at) {
    if (at > 0) text += at + 1 == indices.size() ? " and " : ", ";
    text += std::to_string(indices[at]);
  }
  return text;
}

std::string variable_text(const Variables& variables, const std::string& name) {
  const std::string text = fmt::format("{}={}", name, variables[name]);
  const auto file = variables.files.find(name);
  return file == variables.files.end() ? text : fmt::format("{} (in {})", text, file->second);
}

std::string unset_text(const Variables& variables, const std::string& name) {
  const auto file = variables.files.find(name);
  if (file != variables.files.end()) return fmt::format("Take {} out of {}.", name, file->second);
  return "Take it out of the launch script and the shell's start-up files, and run:\nunset " + name;
}

std::string as_shell_word(const std::string& text) {
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? "'\\''" : std::string(1, letter);
  return word + '\'';
}

}  // namespace stepsim::calibrate
