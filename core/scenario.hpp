#pragma once

#include <memory>

#include "core/cluster.hpp"
#include "core/model_config.hpp"
#include "core/setting.hpp"
#include "core/training.hpp"
#include "core/units.hpp"

namespace stepsim {

enum class Padding { fixed, longest };

struct Lengths {
  Setting<double> mean;
  Setting<int> max;
  Setting<double> deviation;
};

/// Work on the whole dataset before the first step.
struct Preprocess {
  Setting<Seconds> per_sample;
  Setting<int> processes;
  Setting<int> threads;
  Setting<bool> cached;
  Setting<bool> every_rank;
};

/// The dataset and its loader. core/keys.hpp says what each key means.
struct Data {
  Setting<double> samples;
  Setting<double> epochs;
  Setting<int> workers;
  Setting<Seconds> cpu_per_sample{Seconds{0}};
  Setting<Seconds> host_per_sample{Seconds{0}};
  Setting<Bytes> bytes_per_sample;
  Setting<bool> sharded;
  Setting<Padding> padding;
  Lengths lengths;
  Setting<bool> group_by_length;
  Setting<bool> padding_free;
  Setting<bool> packing;
  Setting<bool> persistent_workers;
  Preprocess preprocess;
};

/// A training job, as the user states it.
struct Scenario {
  std::shared_ptr<const ModelConfig> model;  ///< Shared, so that varying a scenario is cheap.
  Cluster cluster;
  Training training;
  Data data;
};

enum class CollectiveOp {
  all_reduce,
  all_gather,
  reduce_scatter,
  broadcast,
  all_to_all,
  send_recv
};

/// One collective over all GPUs of an otherwise idle cluster.
struct CollectiveScenario {
  Cluster cluster;
  Setting<CollectiveOp> op;
  Setting<Bytes> bytes;  ///< The size column of nccl-tests.
};

}  // namespace stepsim
