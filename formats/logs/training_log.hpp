#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace stepsim::formats {

/// How fast a run went, in what its log counts. Only the scenario can turn that into steps.
struct Pace {
  enum class Unit { step, pass, sample, token, token_of_a_gpu };
  Unit unit = Unit::step;
  double seconds = 0;
  std::string source;  ///< "the progress bar"
};

/// What the log of a run tells of its speed and its length.
struct TrainingLog {
  std::optional<Pace> pace;
  std::optional<double> total_steps;
  std::optional<double> epoch_steps;
  std::optional<double> epoch_passes;
  std::optional<double> preprocess_rate;  ///< Samples a second, of the longest stage.
  int preprocess_processes = 0;           ///< Zero where the log does not say.

  [[nodiscard]] bool empty() const {
    return !pace && !total_steps && !epoch_steps && !epoch_passes && !preprocess_rate;
  }
};

/// Streams a console log, LLaMA-Factory's trainer_log.jsonl, ms-swift's logging.jsonl or a
/// trainer_state.json; or one of those three in the folder `path`. What it does not know is
/// skipped.
[[nodiscard]] TrainingLog read_training_log(const std::string& path);

/// The same for lines that were pasted.
[[nodiscard]] TrainingLog parse_training_log(std::string_view text);

}  // namespace stepsim::formats
