#include "sim/strategies/batch_norm_sync.hpp"

#include <algorithm>

namespace stepsim::sim {
namespace {

/// Kernels beyond those of a plain batch norm, counted in SyncBatchNorm's forward and backward.
constexpr double forward_kernels = 8;
constexpr double backward_kernels = 2;

/// Two fp32 numbers a channel, as a norm has two weights a channel. Zero for any other segment.
Bytes statistics_of(const LayerCost& layer, const Cost& cost) {
  const workload::Segment& segment = layer.layer->segments[&cost - layer.segments.data()];
  const bool is_norm = std::ranges::count(segment.forward, workload::OperatorKind::batch_norm,
                                          &workload::Operator::kind) > 0;
  return Bytes{is_norm ? 4 * segment.parameters : 0};
}

void exchange(Rank& rank, CollectiveOp op, Bytes bytes, double calls = 1) {
  rank.wait(rank.collective({{rank.job().gpus()}, op, bytes, calls}, rank.record()));
}

}  // namespace

bool syncs_batch_norms(const Job& job) {
  return job.training().sync_batch_norm == true && job.data_parallel_ranks() > 1 &&
         !job.has_reference_pass() && !job.layout.splits_model();
}

void forward_with_synced_norms(Rank& rank, Autograd& autograd) {
  for (const LayerCost* layer : rank.model().layers()) {
    for (const Cost& segment : layer->segments) {
      if (const Bytes statistics = statistics_of(*layer, segment); statistics > Bytes{}) {
        rank.elementwise(statistics, forward_kernels / 2);
        exchange(rank, CollectiveOp::all_gather, statistics * rank.job().gpus());
        rank.synchronize();
        rank.elementwise(statistics, forward_kernels / 2);
      }
      rank.launch(segment.forward);
    }
    autograd.keep(*layer);
  }
}

void sync_norm_backward(Rank& rank, const LayerCost& layer, const Cost& segment) {
  const Bytes sums = statistics_of(layer, segment);
  if (sums == Bytes{}) return;
  rank.elementwise(sums, backward_kernels);
  exchange(rank, CollectiveOp::all_reduce, sums);
}

void broadcast_buffers(Rank& rank, const Pass& pass) {
  const Training& training = rank.job().training();
  if (training.broadcast_buffers != true || rank.job().data_parallel_ranks() == 1) return;
  if (!pass.first && training.sync_every_pass != true) return;
  Bytes bytes;
  double buffers = 0;
  for (const LayerCost* layer : rank.model().layers()) {
    for (const Cost& segment : layer->segments) {
      const Bytes statistics = statistics_of(*layer, segment);
      bytes += statistics;
      if (statistics > Bytes{}) buffers += 3;  // Mean, variance and a count.
    }
  }
  if (buffers == 0) return;
  rank.elementwise(2 * bytes, 2);  // Flattened by type, and copied back one by one.
  exchange(rank, CollectiveOp::broadcast, bytes, 2);
  rank.elementwise(2 * bytes, buffers);
}

}  // namespace stepsim::sim
