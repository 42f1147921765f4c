// The settings that no reader asked for.

#include <fmt/format.h>

#include <algorithm>

#include "core/spelling.hpp"
#include "formats/jobs/job.hpp"

namespace stepsim::formats::jobs {
namespace {

/// Names that speak of logging, paths or the mathematics of training, and not of its cost.
bool is_harmless(std::string_view name) {
  const Names parts{"lr",
                    "learning_rate",
                    "warmup",
                    "decay",
                    "log",
                    "output",
                    "seed",
                    "wandb",
                    "report",
                    "hub",
                    "dir",
                    "path",
                    "file",
                    "data",
                    "alpha",
                    "dropout",
                    "beta",
                    "eps",
                    "norm",
                    "clip",
                    "template",
                    "token",
                    "name",
                    "do_",
                    "resume",
                    "timeout",
                    "trust",
                    "limit",
                    "column",
                    "plot",
                    "prompt",
                    "revision",
                    "profiler",
                    "checkpointer",
                    "shuffle",
                    "local_rank",
                    "tensorboard",
                    "cache",
                    "_wrap",
                    "state_dict",
                    "scheduler",
                    "metrics.",
                    "profiling.",
                    "job.",
                    "checkpoint.",
                    "comm.",
                    "dataset",
                    "bias",
                    "position_embedding"};
  return name == "device" ||
         std::ranges::any_of(parts, [&](std::string_view part) { return holds(name, part); });
}

/// The setting that `name` misses by a slip. Short names differ as little on purpose.
const std::string* meant_by(const std::string& name, const Sheet& settings) {
  constexpr std::size_t letters_a_slip = 10;
  const std::size_t slips = std::min<std::size_t>(2, name.size() / letters_a_slip);
  const auto near = std::ranges::find_if(settings.sought, [&](const std::string& known) {
    return name.size() <= known.size() + slips && known.size() <= name.size() + slips &&
           edit_distance(name, known) <= slips;
  });
  return near == settings.sought.end() ? nullptr : &*near;
}

}  // namespace

void tell_unread(Job& job) {
  for (const auto& [name, entry] : job.settings.entries) {
    if (entry.is_read || entry.form == Form::fallback || entry.is_section || !entry.is_on())
      continue;
    if (const std::string* meant = meant_by(name, job.settings)) {
      job.leave_out(&entry, fmt::format("it is not known; did you mean {}?", *meant));
    } else if (!is_harmless(name)) {
      job.told.unread.push_back(written_text(entry));
    }
  }
}

}  // namespace stepsim::formats::jobs
