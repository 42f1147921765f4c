#include "commands/calibrate.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "calibrate/measure.hpp"
#include "calibrate/toolkit/build.hpp"
#include "commands/found_gpus.hpp"
#include "core/error.hpp"
#include "formats/quantity.hpp"
#include "formats/scenario_document.hpp"

namespace stepsim::commands {
namespace {

namespace fs = std::filesystem;

void refuse_measuring_flags(const CalibrateOptions& options) {
  for (const auto& [flag, given] : {std::pair{"--quick", options.quick},
                                    {"--build-probes", options.build_probes},
                                    {"--host-only", options.host_only},
                                    {"--probes", options.probes.has_value()},
                                    {"--disk", options.disk.has_value()},
                                    {"--rendezvous", options.rendezvous.has_value()},
                                    {"--wait", options.wait.has_value()}}) {
    if (!given) continue;
    throw InputError("", "this is for measuring, and --from only reads logs",
                     "measure first, then run --from with the same --output", flag);
  }
}

void check_folder(const fs::path& folder, const char* flag) {
  std::error_code ignored;
  if (fs::is_directory(folder, ignored) && access(folder.c_str(), W_OK) == 0) return;
  throw InputError("", fmt::format("\"{}\" is not a folder that you may write to", folder.string()),
                   "", flag);
}

/// Now, and not after two minutes.
void check_output(const std::string& output) {
  std::error_code ignored;
  if (output.empty() || fs::is_directory(output, ignored)) {
    throw InputError("", fmt::format("\"{}\" is not the name of a file", output),
                     "try machine.json", "--output");
  }
  if (!fs::is_other(output, ignored)) check_folder(fs::absolute(output).parent_path(), "--output");
}

void check_changes(const std::vector<formats::Change>& changes) {
  formats::ScenarioDocument document;
  document.apply(changes);
  (void)document.stated_cluster();
}

std::optional<std::string> probes_for(const CalibrateOptions& options, const Progress& progress) {
  if (!options.probes) {
    return options.build_probes ? calibrate::build_probes(progress)
                                : calibrate::find_probes(options.program);
  }
  if (options.build_probes) {
    throw InputError("", "--build-probes makes other probes than these", "give one of the two",
                     "--probes");
  }
  if (access(options.probes->c_str(), X_OK) != 0) {
    throw InputError("", fmt::format("\"{}\" is not a program", *options.probes),
                     "--build-probes makes one", "--probes");
  }
  return fs::absolute(*options.probes);
}

calibrate::MeasureOptions measure_options(const Context& context, const CalibrateOptions& options) {
  calibrate::MeasureOptions measuring{
      .sweep = {.depth = options.quick ? calibrate::Depth::quick : calibrate::Depth::full,
                .progress = context.progress},
      .launch = calibrate::launch_from(calibrate::real_environment, options.rendezvous),
      .host_only = options.host_only,
      .disk = options.disk,
      .models = gpu_models};
  if (options.wait) {
    const formats::Node time = formats::Node(*options.wait).at(formats::Place::named("--wait"));
    formats::read({time, "", {0.1, 86400}}, measuring.patience);
  }
  check_changes(options.profile.changes);
  if (options.disk) check_folder(*options.disk, "--disk");
  if (options.profile.output && measuring.launch.rank == 0) check_output(*options.profile.output);
  measuring.probes = probes_for(options, context.progress);
  return measuring;
}

}  // namespace

Answer calibrate(const Context& context, const CalibrateOptions& options) {
  if (!options.profile.logs.empty()) {
    refuse_measuring_flags(options);
    return finish_profile({}, options.profile, context);
  }

  // Saving is what follows Ctrl-C, so it must not be stopped by it.
  const Context unstoppable{.constants = context.constants};
  calibrate::MeasureOptions measuring = measure_options(context, options);
  std::error_code ignored;
  if (options.profile.output && !fs::is_other(*options.profile.output, ignored)) {
    // A launcher answers Ctrl-C by killing its ranks.
    measuring.sweep.after_stage = [&](const Profile& profile) {
      (void)finish_profile(profile, options.profile, unstoppable);
    };
  }
  std::optional<calibrate::Measured> measured = calibrate::measure(measuring);
  if (!measured) {
    return {[] { return formats::Node(); }, [](report::Colour) { return std::string(); }};
  }

  const std::vector<LeftOut> left_out = measured->profile.left_out;
  Answer answer = finish_profile(std::move(measured->profile), options.profile, unstoppable);
  if (measured->missed_gpus) {
    std::string reasons;
    for (const LeftOut& entry : left_out) {
      reasons += fmt::format("\n  {}: {}", entry.what, entry.reason);
    }
    throw InputError("", "a GPU is visible, but only the host was measured. Left out:" + reasons,
                     "free the GPU, or build the probes for it with --build-probes");
  }
  if (measured->interrupted) answer.status = Status::interrupted;
  return answer;
}

}  // namespace stepsim::commands
