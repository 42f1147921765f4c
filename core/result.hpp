#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "core/scenario.hpp"
#include "core/units.hpp"

namespace stepsim {

/// What a stretch of the critical path is spent on.
enum class Cause { compute, launch, nvlink, pcie, network, cpu_optimizer, input, storage, bubble };
inline constexpr std::size_t cause_count = 9;

template <class T>
struct ByCause {
  std::array<T, cause_count> values{};
  T& operator[](Cause cause) { return values[static_cast<std::size_t>(cause)]; }
  const T& operator[](Cause cause) const { return values[static_cast<std::size_t>(cause)]; }
};

/// What the GPUs that split a layer wait for their exchanges, by the degree that causes them.
struct Exchanges {
  Seconds tensor;
  Seconds context;
  Seconds expert;
};

/// Of the fullest GPU, but for `host`.
struct MemoryUse {
  Bytes allocated;     ///< torch.cuda.max_memory_allocated()
  Bytes reserved;      ///< torch.cuda.max_memory_reserved()
  Bytes device;        ///< nvidia-smi, with what other processes hold
  Range<Bytes> range;  ///< Of `device`.
  Bytes needed;        ///< `device` without the cache that PyTorch gives up when the GPU is full.
  Bytes capacity;      ///< What `device` may reach.
  Bytes host;          ///< Per node.

  /// The parts of `allocated`, at the moment of its peak.
  Bytes weights;
  Bytes optimizer;
  Bytes gradients;
  Bytes activations;  ///< Saved for backward, and the temporaries of the running layer.
  Bytes buffers;      ///< Buckets, gathered weights, workspaces and the optimizer's temporaries.

  /// With `allocated`, these two make up `device`.
  [[nodiscard]] Bytes cache() const { return reserved - allocated; }
  [[nodiscard]] Bytes context() const { return device - reserved; }  ///< CUDA, NCCL, others' use.

  [[nodiscard]] Bytes headroom() const { return capacity - device; }
  [[nodiscard]] bool borderline() const { return range.low <= capacity && capacity < range.high; }
};

/// A size that the model's config leaves out, and the default that its type gives it.
struct AssumedSize {
  std::string key;
  double value = 0;
};

struct ModelSize {
  double parameters = 0;  ///< Without adapters.
  double trainable_parameters = 0;
  Flops forward_per_sample;
  std::vector<AssumedSize> assumed;
};

/// The uncertain input that widens a range the most.
struct Doubt {
  std::string input;
  std::string measure;  ///< How the user can find its value.
};

/// A setting in a job's own files that could change the answer, and that stepsim does not simulate.
struct Unmodelled {
  std::string setting;  ///< As it is written there.
  std::string place;    ///< "train.sh:12"
  std::string effect;   ///< What it may do to the answer.
};

/// What a job spends its time on, from the launch to the exit.
enum class JobPhase {
  launch,
  preprocess,
  load,
  build,
  compile,
  train,
  restart_workers,
  evaluate,
  save
};
inline constexpr std::size_t job_phase_count = 9;

struct WholeJob {
  std::array<Seconds, job_phase_count> phases{};
  double steps = 0;
  std::optional<double> steps_per_epoch;
  double evaluations = 0;
  double saves = 0;
  Bytes checkpoint;  ///< One, of all ranks together.

  Seconds& operator[](JobPhase phase) { return phases[static_cast<std::size_t>(phase)]; }
  Seconds operator[](JobPhase phase) const { return phases[static_cast<std::size_t>(phase)]; }
  [[nodiscard]] Seconds total() const {
    Seconds sum;
    for (const Seconds phase : phases) sum += phase;
    return sum;
  }
};

struct Result {
  Scenario scenario;  ///< With every default filled in.

  Seconds step_time;
  Range<Seconds> step_time_range;
  std::optional<Doubt> doubt;
  double global_batch = 0;
  double samples_per_second = 0;
  std::optional<double> tokens_per_second;
  std::optional<Seconds> epoch_time;
  std::optional<Seconds> run_time;        ///< All steps, and nothing else.
  std::optional<WholeJob> whole_job;      ///< Where the number of steps is known.
  std::optional<double> preprocess_rate;  ///< Samples a second, where the job preprocesses.

  bool fits_gpu = true;
  bool fits_host = true;
  MemoryUse memory;
  ModelSize model;

  Cause bottleneck = Cause::compute;
  ByCause<Seconds> breakdown;  ///< The critical path. Sums to `step_time`.
  Exchanges exchanges;         ///< A part of the links' time in `breakdown`.
  ByCause<Bytes> traffic;  ///< What one rank sends or copies a step, by the link that limits it.
  Seconds gpu_busy;        ///< Kernels of the busiest GPU, communication aside.
  Seconds forward_time;    ///< The part of `step_time` in forward passes, their waits included.
  double mfu = 0;          ///< Model FLOPs over the GPUs' peak.

  std::vector<std::string> notes;     ///< Sentences that the user should read with the answer.
  std::vector<std::string> refusals;  ///< Of the notes, those that say why the job will not start.
  std::vector<Unmodelled> unmodelled;

  [[nodiscard]] bool fits() const { return fits_gpu && fits_host; }
};

struct CollectiveResult {
  CollectiveScenario scenario;  ///< With every default filled in.
  Seconds time;
  BytesPerSecond algorithm_bandwidth;
  BytesPerSecond bus_bandwidth;
  std::string algorithm;   ///< "ring", "tree", ...
  std::string limited_by;  ///< The link that sets the pace, in words.
  std::vector<std::string> notes;
};

}  // namespace stepsim
