#include "sim/step/memory.hpp"

#include <algorithm>

namespace stepsim::sim {
namespace {

/// Python, PyTorch and the CUDA libraries, in host memory.
constexpr Bytes process_memory = 2 * gib;

/// The driver keeps about 350 MiB of a 24 GiB card, and 800 MiB of an 80 GiB one.
Bytes usable(Bytes memory) { return std::max(0.5 * memory, 0.992 * memory - 150 * mib); }

/// NCCL's buffers grow with its channels, of which an NVSwitch has the most.
Bytes nccl_buffers(const Job& job) {
  if (job.meeting_ranks() == 1) return {};
  return (job.scenario.cluster.nvlink.value_or({}).kind == NvlinkKind::nvswitch ? 600 : 150) * mib;
}

Bytes largest_temporaries(const Job& job) {
  Bytes largest;
  for (const workload::Layer& layer : job.workload.layers)
    largest = std::max(largest, layer.backward_peak);
  return largest;
}

}  // namespace

MemoryUse gpu_memory_use(const Rank& rank, const Timeline& timeline) {
  const Job& job = rank.job();
  const Cluster& cluster = job.scenario.cluster;
  const ComputeParameters& parameters = rank.parameters();
  const Bytes allocated = resident_memory(rank) + timeline.pools[rank.pool()].peak;
  const Bytes outside =
      parameters.context_memory * gib + nccl_buffers(job) + cluster.gpu_memory_in_use.value_or({});
  const Bytes capacity = usable(cluster.gpu_memory.value_or(rank.timer().gpu().memory));

  const Bytes needed = allocated * (1 + parameters.fragmentation);
  const Bytes wanted = allocated * (1 + parameters.cache_slack) +
                       parameters.large_block_slack * largest_temporaries(job) +
                       parameters.stream_slack * rank.holdings.other_streams;
  const Bytes reserved = std::max(needed, std::min(wanted, capacity - outside));
  const Bytes device =
      needed + outside > capacity ? reserved + outside : std::min(reserved + outside, capacity);
  const Holdings& held = rank.holdings;
  const Bytes gradients = held.gradients + rank.ledger().at_peak(Held::gradients);
  const Bytes activations = rank.ledger().at_peak(Held::activations);
  return {.allocated = allocated,
          .reserved = reserved,
          .device = device,
          .range = {device, device},
          .needed = needed + outside,
          .capacity = capacity,
          .weights = held.weights,
          .optimizer = held.optimizer,
          .gradients = gradients,
          .activations = activations,
          .buffers = allocated - held.weights - held.optimizer - gradients - activations};
}

Bytes resident_memory(const Rank& rank) {
  // cuBLAS has a workspace for the forward thread and one for backward.
  const Bytes workspaces =
      (rank.timer().gpu().architecture >= Architecture::hopper ? 64 : 16.25) * mib;
  return rank.holdings.weights + rank.holdings.optimizer + rank.holdings.buffers + workspaces;
}

MemoryUse memory_use(const Step& step, const Timeline& timeline) {
  const Job& job = step.job();
  const int processes = job.is_one_process() ? 1 : *job.scenario.cluster.gpus_per_node;
  Bytes host = processes * process_memory;
  MemoryUse fullest;
  for (const Rank& rank : step.ranks()) {
    if (rank.members().node == 0)
      host += (rank.holdings.host + rank.holdings.host_activations) *
              static_cast<double>(rank.members().gpus.size());
    const MemoryUse use = gpu_memory_use(rank, timeline);
    if (&rank == &step.ranks().front() ||
        use.capacity - use.allocated < fullest.capacity - fullest.allocated) {
      fullest = use;
    }
  }
  fullest.host = host;
  return fullest;
}

}  // namespace stepsim::sim
