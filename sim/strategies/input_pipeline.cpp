#include "sim/strategies/input_pipeline.hpp"

namespace stepsim::sim {

void feed(Rank& rank) {
  const Job& job = rank.job();
  const Data& data = job.scenario.data;
  // The one process of nn.DataParallel loads for all of its GPUs.
  const double samples =
      *job.training().micro_batch * (job.runtime == Runtime::data_parallel ? job.gpus() : 1.0);
  const Bytes bytes = *data.bytes_per_sample * samples;
  const Seconds loading = *data.cpu_per_sample * samples;

  if (*data.workers > 0) {
    rank.before_next_pass(rank.copy(Copy::from_disk, bytes, rank.now()));
    rank.before_next_pass(rank.load(*data.workers, loading, rank.now()));
  } else {
    rank.block(rank.copy(Copy::from_disk, bytes, rank.now()));
    rank.prepare_input(loading);
  }
  rank.prepare_input(*data.host_per_sample * samples);
  rank.wait(rank.copy(Copy::from_host, bytes, rank.now()));
}

}  // namespace stepsim::sim
