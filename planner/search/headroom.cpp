#include "planner/search/headroom.hpp"

#include <algorithm>

namespace stepsim::planner {

Bytes with_reserve(Bytes needed, Bytes held, double headroom) {
  return needed + headroom * (2 * needed - held);
}

Bytes with_reserve(const MemoryUse& memory, double headroom) {
  return with_reserve(memory.needed, memory.weights + memory.optimizer, headroom);
}

Bytes host_memory_limit(const Cluster& cluster) {
  if (cluster.ram.has_value()) return *cluster.ram;
  Bytes gpu_memory;
  for (int slot = 0; slot < *cluster.gpus_per_node; ++slot)
    gpu_memory += cluster.gpu_at(slot).memory;
  return std::clamp(3 * gpu_memory, 256 * gib, 2048 * gib);
}

bool has_room_on_gpu(const MemoryUse& memory, double headroom) {
  return with_reserve(memory, headroom) <= memory.capacity;
}

bool has_room(const Result& result, double headroom) {
  return result.fits() && has_room_on_gpu(result.memory, headroom) &&
         result.memory.host * (1 + headroom) <= host_memory_limit(result.scenario.cluster);
}

}  // namespace stepsim::planner
