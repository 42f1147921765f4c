#include "sim/whole_job/preprocessing.hpp"

#include <algorithm>
#include <cmath>

namespace stepsim::sim {
namespace {

// Both were timed on one core of a 2 GHz Xeon: a byte-pair tokenizer of the `tokenizers` package on
// English text; and Pillow and NumPy decoding, resizing, normalising and patching a JPEG.
constexpr double microseconds_per_token = 6;
constexpr double microseconds_per_pixel = 0.19;

Seconds usual_time(const Scenario& scenario) {
  const Training& training = scenario.training;
  const double side = training.image_size.value_or(0);
  const double pixels = side * side + static_cast<double>(training.image_pixels.value_or(0)) *
                                          training.images_per_sample.value_or(0);
  const double texts = training.objective == Objective::dpo ? 2 : 1;
  const double tokens = texts * scenario.data.lengths.mean.value_or(training.seq_len.value_or(0));
  return std::ceil(tokens * microseconds_per_token + pixels * microseconds_per_pixel) * microsecond;
}

}  // namespace

bool preprocesses(const Data& data) {
  const auto& [per_sample, processes, threads, cached, every_rank] = data.preprocess;
  return per_sample.stated() || processes.stated() || threads.stated() || cached.stated() ||
         every_rank.stated();
}

void assume_preprocessing(Scenario& scenario) {
  Preprocess& preprocess = scenario.data.preprocess;
  preprocess.per_sample.assume(usual_time(scenario));
  preprocess.processes.assume(1);
  preprocess.threads.assume(1);
  preprocess.cached.assume(false);
  if (*scenario.cluster.gpus_per_node > 1) preprocess.every_rank.assume(false);
}

double busy_threads(const Scenario& scenario) {
  const Preprocess& preprocess = scenario.data.preprocess;
  const Setting<Strategy>& strategy = scenario.training.strategy;
  const bool one_process = strategy == Strategy::dp || strategy == Strategy::layer_split;
  const double ranks = one_process ? 1 : *scenario.cluster.gpus_per_node;
  const double of_a_rank = static_cast<double>(*preprocess.processes) * *preprocess.threads;
  return preprocess.every_rank == true ? ranks * of_a_rank : of_a_rank + ranks - 1;
}

double preprocess_rate(const Scenario& scenario) {
  const Preprocess& preprocess = scenario.data.preprocess;
  const double share = std::min(1.0, *scenario.cluster.cpu_cores / busy_threads(scenario));
  return *preprocess.processes * share / std::max(*preprocess.per_sample, microsecond).value();
}

}  // namespace stepsim::sim
