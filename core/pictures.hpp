#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/result.hpp"
#include "core/trace.hpp"
#include "core/units.hpp"

// What the page of `--html` draws: docs/pictures.md.

namespace stepsim {

/// What a GPU has allocated at one moment. Between two such moments, levels change evenly.
struct MemoryLevel {
  Seconds time;
  Bytes weights;
  Bytes optimizer;
  Bytes gradients;
  Bytes activations;
  Bytes buffers;

  [[nodiscard]] Bytes total() const {
    return weights + optimizer + gradients + activations + buffers;
  }
};

/// The first node of a job, and how much of a step each of its links is busy.
struct LoadedNode {
  struct Part {
    std::string kind;  ///< socket, memory, drives, switch, gpu, nic or nvswitch
    std::string name;
    std::string detail;
  };
  struct Load {
    std::string name;  ///< "NVLink from GPU 0 to GPU 1"
    double busy = 0;   ///< The time that its traffic takes at its full rate, over the step time.
  };
  struct Wire {
    std::string kind;  ///< sockets, memory, drives, pcie, coherent, nic or nvlink
    int upper = 0;     ///< A part. Outside NVLink, the end nearer to the first socket.
    int lower = 0;
    BytesPerSecond nominal;
    std::vector<Load> loads;  ///< Of each direction.
  };

  std::vector<Part> parts;
  std::vector<Wire> wires;
};

/// One step from within.
struct StepPicture {
  Seconds step_time;
  Trace trace;
  /// The part of `trace` that stands for several passes, and for how many.
  Range<Seconds> repeated;
  double repeats = 1;
  int micro_batches = 1;            ///< Fewer than the job has, where a pipeline is cut short.
  bool has_exchanges = false;       ///< Collectives inside layers, which count as their kernels.
  std::vector<MemoryLevel> memory;  ///< Of the fullest GPU.
  bool of_longest_batch = false;    ///< `memory` is, and so not of the step in `trace`.
  LoadedNode node;
};

/// A job that the page shows in full.
struct ShownJob {
  std::string label;
  std::string hardware;
  Result result;
  StepPicture step;
};

/// A job on one count of GPUs.
struct ScaledJob {
  Result result;
  std::string hardware;
  bool is_own = false;  ///< The count that was asked about.
};

struct ScalingCurve {
  std::string label;
  std::vector<ScaledJob> points;  ///< The fewest GPUs first.
};

struct Gain {
  std::string label;
  double speedup = 1;
  Range<double> range;
  bool fits = true;
};

/// An option at each value of a swept key.
struct GainCurve {
  std::string label;
  std::vector<Gain> points;
};

/// One way to do a given amount of work.
struct Tradeoff {
  std::string label;
  std::string detail;
  Seconds time;
  Range<Seconds> time_range;
  double gpu_hours = 0;
  std::optional<double> money;
  bool is_own = false;  ///< The job in question, or the best plan.
  bool on_frontier = false;
};

struct Tradeoffs {
  std::string work;  ///< "1 million samples"
  bool in_money = false;
  std::vector<Tradeoff> points;  ///< The fastest first. All fit.
  std::optional<Seconds> deadline;
  std::optional<double> budget;
};

struct Pictures {
  std::string command;
  std::string method;  ///< That of `jobs`, where a comparison is of several.
  std::vector<ShownJob> jobs;
  std::vector<ScalingCurve> scaling;
  std::vector<Gain> gains;
  std::string swept_key;
  std::vector<double> swept_values;  ///< Empty where they are no numbers.
  std::vector<GainCurve> sweep;
  Tradeoffs tradeoffs;
};

}  // namespace stepsim
