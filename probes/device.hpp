#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "probes/pattern.hpp"

namespace stepsim::probes {

/// The GPU cannot do this work, and is none the worse for having been asked.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Throws unless `status` is success.
void check(cudaError_t status, const char* call);

/// A handle of NVIDIA's, with the function that frees it.
template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

[[nodiscard]] Owned<cudaStream_t> make_stream();
[[nodiscard]] Owned<cudaEvent_t> make_event();
[[nodiscard]] bool has_happened(const Owned<cudaEvent_t>& event);
[[nodiscard]] double seconds_between(const Owned<cudaEvent_t>& start,
                                     const Owned<cudaEvent_t>& stop);

/// CUDA's numbers of the visible GPUs, in the order of their PCI addresses, as in nvidia-smi.
[[nodiscard]] std::vector<int> visible_ordinals();

/// As in "0000:17:00.0".
[[nodiscard]] std::string pci_address(int ordinal);

/// One GPU, with buffers that are kept from one piece of work to the next. All but `select` expect
/// that it is the thread's current device.
class Device {
 public:
  explicit Device(int ordinal);

  void select() const;
  [[nodiscard]] int ordinal() const { return ordinal_; }
  [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }

  /// One buffer for each of `sizes`, in place of those of the last call.
  [[nodiscard]] std::vector<void*> buffers(const std::vector<std::size_t>& sizes);
  [[nodiscard]] void* pinned(std::size_t size);

  /// Also reports a kernel that could not be launched.
  void wait() const;
  [[nodiscard]] bool holds(const void* data, const Delivery& delivery) const;

 private:
  int ordinal_;
  Owned<cudaStream_t> stream_;
  std::shared_ptr<void> flag_;
  std::shared_ptr<void> memory_;
  std::size_t memory_size_ = 0;
  std::shared_ptr<void> pinned_;
  std::size_t pinned_size_ = 0;
};

}  // namespace stepsim::probes
