#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "probes/device.hpp"
#include "probes/protocol.hpp"

namespace stepsim::probes {

using Enqueue = std::function<void(cudaStream_t)>;

/// One GPU's part in a piece of work, with its data in place. Only `enqueue` is always there.
struct Task {
  Enqueue enqueue;
  Enqueue line_up;                 ///< Untimed: waits for the GPUs of other nodes.
  Enqueue beside;                  ///< Kept running on a second stream.
  std::function<void()> watch;     ///< Called while waiting; throws if the work has failed.
  std::function<bool()> is_right;  ///< Called when all GPUs have finished.
};

/// The sizes of the buffers of the matrix product that `request` describes.
[[nodiscard]] std::vector<std::size_t> matmul_sizes(const Message& request);

/// That product on random data, in the first of `buffers`.
[[nodiscard]] Enqueue matmul(const Message& request, const Device& device,
                             const std::vector<void*>& buffers);

/// Any work of one GPU: a product, a kernel of ours, or a copy from or to the host.
[[nodiscard]] Task single_task(const Message& request, Device& device);

/// From the first GPU to the second, and for "both-ways" back as well.
[[nodiscard]] std::vector<Task> peer_tasks(const Message& request,
                                           const std::vector<Device*>& pair);

}  // namespace stepsim::probes
