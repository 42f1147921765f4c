#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/measurement.hpp"
#include "core/parameters.hpp"
#include "estimate/least_squares.hpp"

namespace stepsim::estimate {

/// Of the fit's loss: misses well beyond 5% count ever less.
inline constexpr double loss_scale = 0.05;

/// How far one prediction is from its measurement, as logarithms of predicted over measured.
struct Miss {
  Seconds predicted;
  std::optional<double> time;
  std::optional<double> memory;
  std::optional<double> fit;  ///< Zero where `fits` is right; else how far memory is from the edge.

  bool operator==(const Miss&) const = default;
};

/// Nothing for a run that the simulator refuses.
[[nodiscard]] std::optional<Miss> miss_of(const Measurement& run, const Parameters& parameters);

/// The equations of a fit: each run's time, its time against the others of its group, its memory
/// and whether it fits. Within each of these kinds every team weighs the same, however many runs it
/// has. Its runs with model parallelism use other code than its others, and so count apart.
class Equations {
 public:
  Equations(std::span<const Measurement> runs, std::span<const Miss> misses);

  /// The runs of team `left_out` weigh nothing.
  [[nodiscard]] std::vector<Residual> residuals(std::span<const Miss> misses,
                                                std::string_view left_out = {}) const;

 private:
  enum class Kind { time, ratio, memory, finished, out_of_memory };
  struct Equation {
    std::size_t run = 0;
    Kind kind = Kind::time;
    std::size_t group = 0;
    double weight = 0;
  };

  std::span<const Measurement> runs_;
  std::vector<Equation> equations_;
  std::vector<std::vector<std::size_t>> groups_;
};

}  // namespace stepsim::estimate
