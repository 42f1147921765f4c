#include <fmt/format.h>

#include "planner/diagnosis/causes/causes.hpp"

namespace stepsim::planner::diagnosis {
namespace {

constexpr std::string_view what_the_check_does =
    "PyTorch guards each build with a file named `lock` under TORCH_EXTENSIONS_DIR (by default "
    "~/.cache/torch_extensions), which a killed build leaves behind. The check lists each lock, "
    "its "
    "age and whether a compiler is running. It deletes nothing: for a stale lock, it prints the "
    "command that removes it.";

constexpr const char* build_once =
    "Build the extension once in a single process, before the launch, with TORCH_EXTENSIONS_DIR on "
    "a disk local to the node.";

/// A few lines of other ranks may follow the last message of a job that is stuck.
bool ends_in_build(const Symptoms& log) {
  constexpr std::size_t stray_lines = 10;
  return log.last && *log.last <= Symptom::extension_loaded && log.lines_after_last <= stray_lines;
}

}  // namespace

std::vector<Finding> extension_findings(const Symptoms& log, std::vector<std::string>& notes) {
  if (const Sighting* failure = log.find(Symptom::extension_failed)) {
    return {{.cause = "extension-build",
             .evidence = quoted(*failure) +
                         ". The compiler's own message above that line has the "
                         "reason; often nvcc and PyTorch are of different CUDA versions.",
             .fix = build_once,
             .check = "nvcc --version; python -c 'import torch; print(torch.version.cuda)'"}};
  }
  const std::size_t imports = log.count(Symptom::extensions_root);
  const std::size_t builds = log.count(Symptom::extension_build);
  const std::size_t idle = log.count(Symptom::nothing_to_compile);
  const std::size_t loads = log.count(Symptom::extension_loaded);
  if (imports + builds + loads == 0) return {};
  const bool compiles = log.find(Symptom::compiler_run) || builds > idle;
  if (!ends_in_build(log)) {
    notes.push_back(
        fmt::format("The job went on after its extensions were {}.",
                    compiles ? "compiled, which only a first start has to wait for" : "loaded"));
    return {};
  }

  Finding finding{.cause = "extension-build",
                  .fix = build_once,
                  .certainty = Certainty::suspected,
                  .check = "stepsim doctor"};
  std::string reading;
  if (builds == 0 && loads == 0) {
    finding.cause = "stale-lock";
    reading =
        "No process got as far as the build, which is how processes look that wait for a lock.";
  } else if (compiles && loads == 0) {
    reading = "A compiler was started, and may simply need a few more minutes.";
  } else {
    reading = fmt::format(
        "{}A process that a lock blocks never gets as far as the build, so {}. Each rank imports "
        "the "
        "extension, and so does each loader worker that is spawned.",
        compiles ? "" : "The repeats are harmless: they compile nothing. ",
        builds > 0 ? "this log shows no stale lock" : "this log cannot tell");
  }
  finding.evidence = fmt::format(
      "The log ends while a C++ or CUDA extension is loaded: {} imports, {} builds ({} with "
      "nothing "
      "to compile) and {} loads. {} {}",
      imports, builds, idle, loads, reading, what_the_check_does);
  return {std::move(finding)};
}

}  // namespace stepsim::planner::diagnosis
