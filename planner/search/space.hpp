#pragma once

#include <optional>
#include <vector>

#include "core/scenario.hpp"
#include "planner/search/splits.hpp"

// The candidates for one set of GPUs: layouts x checkpointing x batches. A new dimension of the
// search is a member of Layout, its values in layouts.cpp, and its key in `with_settings`.

namespace stepsim::planner {

/// The code that runs a layout. It decides the types of the weights, and so the kernels.
enum class Backend { pytorch, deepspeed, fsdp, one_process };

/// How the GPUs share the model. What is empty is left to the framework's default.
struct Layout {
  Strategy strategy = Strategy::ddp;
  OffloadTarget optimizer = OffloadTarget::none;
  OffloadTarget params = OffloadTarget::none;
  std::optional<int> shard_group;
  std::optional<bool> overlap_comm;
  std::optional<Bytes> bucket_size;
  std::optional<double> prefetch_parameters;
  std::optional<bool> sync_every_pass;
  Split split;

  [[nodiscard]] Backend backend() const;
  [[nodiscard]] bool offloads() const {
    return optimizer != OffloadTarget::none || params != OffloadTarget::none;
  }

  /// Ranks that each take their own micro-batch.
  [[nodiscard]] int ranks(const Scenario& scenario) const;
};

struct Settings {
  Layout layout;
  Checkpointing checkpointing;
  int micro_batch = 1;
  int grad_accum = 1;
};

[[nodiscard]] bool has_strategy(Framework framework, Strategy strategy);

/// Those that the framework runs with the scenario's optimizer, precision and quantization, and
/// that agree with what it states. The simplest comes first.
[[nodiscard]] std::vector<Layout> layouts_of(const Scenario& scenario);

/// Every candidate on all of the scenario's GPUs, whose numbers it states. The simplest comes
/// first: by layout, then without checkpointing, then with the smaller micro-batch.
///
/// Each micro-batch takes the most accumulation that the range allows, since more passes share one
/// update. The micro-batches are those that reach the top of the range, and 1, 2, 3, 4, 6, 8, 12...
/// Where the search splits the model they end at 16,384 tokens: a pipeline wants many small ones.
[[nodiscard]] std::vector<Settings> candidates_of(const Scenario& scenario,
                                                  Range<double> global_batch);

/// By what is stated, before any default is filled in.
[[nodiscard]] bool trains_adapters(const Training& training);

[[nodiscard]] Scenario with_settings(Scenario scenario, const Settings& settings);

}  // namespace stepsim::planner
