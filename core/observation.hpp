#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/names.hpp"
#include "core/result.hpp"
#include "core/scenario.hpp"

namespace stepsim {

/// What can be seen of a real run: times first, then kinds of GPU memory.
enum class Figure { step_time, epoch_time, run_time, device, reserved, allocated };
template <>
inline constexpr auto names<Figure> = spell("step_time", "epoch_time", "run_time", "memory",
                                            "reserved", "allocated");

[[nodiscard]] constexpr bool is_memory(Figure figure) { return figure >= Figure::device; }

/// One figure of a real run.
struct Observation {
  Scenario scenario;    ///< Has `data.samples`, if the figure is an epoch's or a run's.
  std::string changes;  ///< How that differs from the scenario in question, as the user wrote it.
  Figure figure = Figure::step_time;
  double value = 0;  ///< Seconds or bytes.
};

/// What a progress bar tells of the job around the step. No prediction of a step is anchored on it.
enum class JobFigure { preprocess_rate, epoch_steps, total_steps };
template <>
inline constexpr auto names<JobFigure> = spell("preprocess", "epoch_steps", "steps");

struct JobObservation {
  Scenario scenario;
  std::string changes;  ///< As in `Observation`.
  JobFigure figure = JobFigure::preprocess_rate;
  double value = 0;  ///< Samples a second, or optimizer steps.
};

/// An observation beside what stepsim makes of it.
struct CheckedRun {
  Observation observation;
  double before = 0;  ///< The prediction without any run.
  double after = 0;   ///< With those that are accounted for.
  bool accounted_for = false;
  double surprise = 0;  ///< How far the inputs must move for it, jointly, in standard deviations.
  std::vector<std::string> checks;  ///< What to look at, if it is not accounted for.
};

struct MovedInput {
  std::string input;
  bool of_memory = false;
  double cost = 1;  ///< The factor on the time or memory that it takes.
  double deviation = 0;
};

/// What real runs did to an answer.
struct Anchoring {
  Result before;
  std::vector<CheckedRun> runs;   ///< In the order given.
  std::vector<MovedInput> moved;  ///< The furthest first.
};

struct Estimate {
  Result result;
  std::optional<Anchoring> anchoring;  ///< Where there were observations.
};

}  // namespace stepsim
