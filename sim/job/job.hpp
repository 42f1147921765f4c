#pragma once

#include <string>
#include <vector>

#include "core/scenario.hpp"
#include "sim/job/frameworks.hpp"
#include "sim/job/layout.hpp"
#include "workload/recipe.hpp"
#include "workload/workload.hpp"

namespace stepsim::sim {

/// The code that runs a strategy. One strategy's name can mean different code in different
/// frameworks: `zero1` is DeepSpeed under the Trainer, and Megatron's own optimizer there.
enum class Runtime { replicated, data_parallel, layer_split, zero, zero3, fsdp };

/// A scenario made ready to simulate: checked, its defaults filled in, its model traced.
struct Job {
  Scenario scenario;
  std::vector<std::string> notes;
  std::vector<std::string> refusals;  ///< See Result.
  Habits habits;
  Layout layout;
  Runtime runtime = Runtime::replicated;
  workload::Recipe recipe;
  workload::Workload workload;

  [[nodiscard]] const Training& training() const { return scenario.training; }
  [[nodiscard]] int gpus() const { return scenario.cluster.gpus(); }
  [[nodiscard]] int data_parallel_ranks() const {
    return runtime == Runtime::layer_split ? 1 : layout.data;
  }

  /// The ranks that take part in collectives, and so wait for each other.
  [[nodiscard]] int meeting_ranks() const { return runtime == Runtime::layer_split ? 1 : gpus(); }

  [[nodiscard]] bool is_one_process() const {
    return runtime == Runtime::data_parallel || runtime == Runtime::layer_split;
  }

  /// Whether gradients pass through buffers in which they are reduced, if only among one rank.
  [[nodiscard]] bool has_buckets() const;

  /// ZeRO from stage 2 on keeps only its slice of the gradients, so it must reduce in every pass.
  [[nodiscard]] bool shards_gradients() const;

  /// Megatron's layers are Transformer Engine's wherever they have fused attention or fp8.
  [[nodiscard]] bool uses_transformer_engine() const {
    return training().framework == Framework::megatron &&
           (training().attention.value_or(Attention::eager) != Attention::eager ||
            training().precision == Precision::fp8);
  }

  /// nanotron's ZeRO-1, which does without DDP (nanotron/trainer.py, optim/zero.py).
  [[nodiscard]] bool slices_each_tensor() const {
    return habits.slices_each_tensor && training().strategy == Strategy::zero1;
  }

  /// Whether the optimizer keeps fp32 copies of 16-bit trainable weights.
  [[nodiscard]] bool has_master_weights() const;

  /// DPO runs a frozen reference model forward. With adapters, that is the same model without them.
  [[nodiscard]] bool has_reference_pass() const { return training().objective == Objective::dpo; }
  [[nodiscard]] double model_copies() const {
    return has_reference_pass() && recipe.peft == PeftMethod::none ? 2 : 1;
  }

  /// Bytes of one gradient element on the wire.
  [[nodiscard]] double reduce_bytes() const {
    return training().reduce_dtype == ReduceType::fp32 ? 4 : 2;
  }
};

/// Batches of uneven texts differ: the usual one sets the time, and the longest the memory.
enum class Batch { usual, longest };

/// Throws InputError for a job that cannot run.
[[nodiscard]] Job prepare(const Scenario& scenario, Batch batch);

[[nodiscard]] bool is_fp16(Precision precision);
[[nodiscard]] bool is_bf16(Precision precision);
[[nodiscard]] bool is_autocast(Precision precision);

}  // namespace stepsim::sim
