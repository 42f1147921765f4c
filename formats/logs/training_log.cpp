#include "formats/logs/training_log.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <functional>
#include <map>
#include <utility>

#include "core/error.hpp"
#include "formats/lines.hpp"
#include "formats/logs/log_values.hpp"
#include "formats/logs/progress_bars.hpp"
#include "formats/logs/steady_pace.hpp"

namespace stepsim::formats {
namespace {

using Unit = Pace::Unit;

constexpr std::size_t most_bars = 64;

std::optional<double> positive(std::optional<double> value) {
  return value > 0.0 ? value : std::nullopt;
}

std::optional<double> inverse(std::optional<double> value) {
  return value > 0.0 ? std::optional(1 / *value) : std::nullopt;
}

std::optional<double> number_of(std::string_view line, std::string_view key) {
  std::string_view value = value_of(line, key);
  return take_number(value);
}

std::optional<double> duration_of(std::string_view line, std::string_view key) {
  std::string_view value = value_of(line, key);
  return take_duration(value);
}

void update(std::optional<double>& kept, std::optional<double> value) {
  if (value > 0.0) kept = value;
}

std::optional<Pace> pace_of(const SteadyPace& steps, Unit unit, std::string_view source) {
  const std::optional<double> seconds = steps.seconds_a_step();
  if (!seconds) return std::nullopt;
  if (steps.last_step() == 1 && !steps.restarted())
    return Pace{unit, *seconds, fmt::format("{} after one step, which is the slowest", source)};
  return Pace{unit, *seconds, std::string(source)};
}

class LogReader {
 public:
  void operator()(std::string_view line, std::size_t) {
    for (const BarDrawing& bar : bars_in(line)) add(bar);
    const auto has = [&](std::string_view word) { return line.find(word) != line.npos; };
    if (has("elapsed")) read_timed_step(line);
    // "Step" or "step". torchtitan prints the rate of an evaluation as it does training's.
    if (has("tep") && !has("validate step")) read_counts(line);
    if (has("runtime") || has("_per_second")) read_summary(line);
    // Trainer's state has a member a line, and its log_history many more of this name.
    if (has("\"epoch\"") && !epochs_done_) epochs_done_ = number_of(line, "epoch");
  }

  [[nodiscard]] TrainingLog result() const {
    TrainingLog log = log_;
    if (global_step_ && epochs_done_ > 0.0 && !log.epoch_steps)
      log.epoch_steps = positive(std::round(*global_step_ / *epochs_done_));
    const std::optional<Pace> of_bar = read_training_bar(log);
    for (const std::optional<Pace>& pace :
         {pace_of(iterations_, Unit::step, "the iteration lines"), of_bar,
          pace_of(timed_steps_, Unit::step, "the elapsed times"), overall_pace(),
          pace_of(samples_, Unit::sample, "DeepSpeed's samples a second"),
          pace_of(tokens_, Unit::token_of_a_gpu, "the tokens a second")}) {
      if (!log.pace) log.pace = pace;
    }
    return log;
  }

 private:
  void add(const BarDrawing& bar) {
    if (bar.kind == BarKind::preprocessing) {
      if (!bar.seconds_each || bar.elapsed < longest_preprocessing_) return;
      longest_preprocessing_ = bar.elapsed;
      log_.preprocess_rate = inverse(bar.seconds_each);
      log_.preprocess_processes = bar.processes;
      return;
    }
    // The Trainer's evaluations have bars like its own, but of another length.
    const std::pair key(bar.total, bar.kind);
    if (!bars_.contains(key)) {
      if (steps_a_second_ || samples_a_second_) return;  // Training is over.
      if (bars_.size() == most_bars) bars_.erase(std::ranges::min_element(bars_, {}, age));
    }
    bars_[key].add(bar.done, bar.elapsed, bar.seconds_each);
  }

  using Bars = std::map<std::pair<double, BarKind>, SteadyPace>;
  static double age(const Bars::value_type& bar) { return bar.second.longest_elapsed(); }

  /// Training's bar runs on through all others, so it is the one that gets oldest.
  std::optional<Pace> read_training_bar(TrainingLog& log) const {
    if (bars_.empty()) return std::nullopt;
    const auto stated = std::ranges::find_if(
        bars_, [&](const auto& bar) { return bar.first.first == log.total_steps; });
    const auto& [key, steps] =
        stated != bars_.end() ? *stated : *std::ranges::max_element(bars_, {}, age);
    const auto& [total, kind] = key;
    if (kind == BarKind::epoch_batches) {
      update(log.epoch_passes, total);
    } else if (kind == BarKind::epoch_steps) {
      update(log.epoch_steps, total);
    } else if (!log.total_steps && !steps.restarted()) {
      update(log.total_steps, total);
    }
    return pace_of(steps, kind == BarKind::epoch_batches ? Unit::pass : Unit::step,
                   "the progress bar");
  }

  /// As "5/100", or Megatron's "5/   100".
  std::optional<double> read_step_of_total(std::string_view text) {
    const std::optional<double> step = take_number(text);
    const std::size_t total = text.find_first_not_of("/ ");
    if (!step || !text.starts_with('/') || total == text.npos) return step;
    text.remove_prefix(total);
    update(log_.total_steps, take_number(text));
    return step;
  }

  void read_timed_step(std::string_view line) {
    std::optional<double> exact = number_of(line, "elapsed time per iteration (s)");
    if (const auto milliseconds = number_of(line, "elapsed time per iteration (ms)"))
      exact = *milliseconds / 1000;
    std::optional<double> step = number_of(line, "current_steps");
    for (const std::string_view key : {"global_step/max_steps", "iteration"}) {
      if (!step) step = read_step_of_total(value_of(line, key));
    }
    if (exact > 0.0)
      return iterations_.add_exact(step.value_or(iterations_.last_step() + 1), *exact);

    const std::optional<double> elapsed = duration_of(line, "elapsed_time");
    if (!step || !elapsed) return;
    std::optional<double> rate = positive(number_of(line, "train_speed(s/it)"));
    if (!rate) rate = inverse(number_of(line, "train_speed(iter/s)"));
    timed_steps_.add(*step, elapsed, rate);
  }

  void read_counts(std::string_view line) {
    for (const std::string_view key : {"total_steps", "max_steps\"", "Total optimization steps"})
      update(log_.total_steps, line.find("/max_steps") == line.npos ? number_of(line, key) : 0);
    update(log_.epoch_steps, number_of(line, "Num update steps per epoch"));
    if (const auto rate = inverse(number_of(line, "CurrSamplesPerSec"))) {
      samples_.add(number_of(line, "global_step").value_or(samples_.last_step() + 1), {}, rate);
    } else if (line.find("\"global_step\"") != line.npos) {
      update(global_step_, number_of(line, "global_step"));
    }
    for (const std::string_view key : {"tokens_per_second_per_gpu", "tps"}) {
      if (const auto rate = inverse(number_of(line, key)))
        tokens_.add(tokens_.last_step() + 1, {}, rate);
    }
  }

  void read_summary(std::string_view line) {
    for (std::string_view rest = value_of(line, "eval_runtime"); !rest.empty();
         rest = value_of(rest, "eval_runtime")) {
      evaluating_ += take_duration(rest).value_or(0);
    }
    // It is printed a second time, with its metrics, and there may be an evaluation in between.
    if (!steps_a_second_ && !samples_a_second_ && duration_of(line, "train_runtime") > 0.0) {
      runtime_ = duration_of(line, "train_runtime");
      training_share_ = evaluating_ < *runtime_ ? 1 - evaluating_ / *runtime_ : 1;
    }
    update(steps_a_second_, number_of(line, "train_steps_per_second"));
    update(samples_a_second_, number_of(line, "train_samples_per_second"));
  }

  /// The Trainer rounds its rates to three decimals, so the steps' own number is better.
  [[nodiscard]] std::optional<Pace> overall_pace() const {
    const char* const source = "the Trainer's mean over the run, with its warm-up and saves";
    const std::optional<double> steps = global_step_ ? global_step_ : log_.total_steps;
    if (runtime_ && steps && (global_step_ || steps_a_second_ || samples_a_second_))
      return Pace{Unit::step, training_share_ * *runtime_ / *steps, source};
    if (samples_a_second_ && steps_a_second_ < 0.02)
      return Pace{Unit::sample, training_share_ / *samples_a_second_, source};
    if (!steps_a_second_) return std::nullopt;
    return Pace{Unit::step, training_share_ / *steps_a_second_, source};
  }

  TrainingLog log_;
  Bars bars_;
  SteadyPace iterations_;
  SteadyPace timed_steps_;
  SteadyPace samples_;
  SteadyPace tokens_;
  std::optional<double> longest_preprocessing_;
  std::optional<double> global_step_;
  std::optional<double> epochs_done_;
  std::optional<double> runtime_;
  std::optional<double> steps_a_second_;
  std::optional<double> samples_a_second_;
  double evaluating_ = 0;
  double training_share_ = 1;
};

std::string log_in(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!is_directory(path, ignored)) return path;
  for (const char* const name : {"trainer_log.jsonl", "logging.jsonl", "trainer_state.json"}) {
    if (exists(path / name, ignored)) return path / name;
  }
  throw InputError("observed", "the folder holds no log of a run",
                   "give trainer_log.jsonl, trainer_state.json or the console's output", path);
}

}  // namespace

TrainingLog read_training_log(const std::string& path) {
  LogReader reader;
  for_each_line(log_in(path), std::ref(reader));
  return reader.result();
}

TrainingLog parse_training_log(std::string_view text) {
  LogReader reader;
  for_each_line_in(text, std::ref(reader));
  return reader.result();
}

}  // namespace stepsim::formats
