#pragma once

#include <vector>

#include "core/error.hpp"
#include "core/training.hpp"
#include "workload/model.hpp"

namespace stepsim::sim {

struct Job;

/// How the job's GPUs divide the work. Ranks are numbered as in Megatron: tensor-parallel ones are
/// neighbours, then come context, data and pipeline. Experts are spread over a stage's ranks anew.
struct Layout {
  int tensor = 1;
  int context = 1;
  int data = 1;
  int stages = 1;
  int chunks = 1;  ///< Of the model, on each stage.
  int expert = 1;
  int expert_tensor = 1;

  /// The ranks that hold the same weights, and so reduce their gradients.
  [[nodiscard]] int replicas() const { return context * data; }
  [[nodiscard]] int stage_gpus() const { return tensor * replicas(); }
  [[nodiscard]] int expert_replicas() const { return stage_gpus() / (expert * expert_tensor); }
  [[nodiscard]] bool splits_model() const { return tensor * context * stages * expert > 1; }
};

/// A degree that the GPUs or the model do not allow. Its fix heeds only the rule that it broke.
struct UnfitDegree : InputError {
  UnfitDegree(const InputError& error, Setting<int> Training::*key)
      : InputError(error), degree(key) {}

  Setting<int> Training::*degree;
};

/// The divisors of `whole`, the nearest to `wanted` first, by their ratio.
[[nodiscard]] std::vector<int> divisors_near(int whole, int wanted);

/// Sets `job.layout`, with its defaults. Throws InputError for degrees that do not divide the GPUs,
/// or that the strategy or the kind of model cannot run.
void arrange(Job& job, const workload::ModelInputs& inputs);

/// Throws InputError for degrees that do not divide the model's heads, experts or layers.
void check_division(Job& job);

}  // namespace stepsim::sim
