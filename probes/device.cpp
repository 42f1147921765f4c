#include "probes/device.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>

#include "probes/kernels.hpp"

namespace stepsim::probes {
namespace {

/// cuBLASLt's heuristics take this for granted.
constexpr std::size_t alignment = 256;

std::size_t aligned(std::size_t size) { return (size + alignment - 1) / alignment * alignment; }

void check_allocation(cudaError_t status, const char* call) {
  if (status != cudaErrorMemoryAllocation) return check(status, call);
  cudaGetLastError();  // Or the next launch would seem to have failed.
  throw Unsupported(std::string(call) + " found too little free memory");
}

std::shared_ptr<void> allocate(std::size_t size) {
  void* data = nullptr;
  check_allocation(cudaMalloc(&data, size), "cudaMalloc");
  return {data, cudaFree};
}

}  // namespace

void check(cudaError_t status, const char* call) {
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string(call) + ": " + cudaGetErrorString(status));
  }
}

Owned<cudaStream_t> make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  return {stream, cudaStreamDestroy};
}

Owned<cudaEvent_t> make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event), "cudaEventCreate");
  return {event, cudaEventDestroy};
}

bool has_happened(const Owned<cudaEvent_t>& event) {
  const cudaError_t status = cudaEventQuery(event.get());
  if (status == cudaErrorNotReady) {
    cudaGetLastError();
    return false;
  }
  check(status, "cudaEventQuery");
  return true;
}

double seconds_between(const Owned<cudaEvent_t>& start, const Owned<cudaEvent_t>& stop) {
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()), "cudaEventElapsedTime");
  return 1e-3 * milliseconds;
}

std::string pci_address(int ordinal) {
  std::array<char, 32> text{};
  check(cudaDeviceGetPCIBusId(text.data(), static_cast<int>(text.size()), ordinal),
        "cudaDeviceGetPCIBusId");
  for (char& letter : text) letter = static_cast<char>(std::tolower(letter));
  return text.data();
}

// Setting CUDA_DEVICE_ORDER would change which GPUs the user's CUDA_VISIBLE_DEVICES names.
std::vector<int> visible_ordinals() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorNoDevice) return {};
  check(status, "cudaGetDeviceCount");
  std::vector<int> ordinals(count);
  std::iota(ordinals.begin(), ordinals.end(), 0);
  std::stable_sort(ordinals.begin(), ordinals.end(),
                   [](int a, int b) { return pci_address(a) < pci_address(b); });
  return ordinals;
}

Device::Device(int ordinal) : ordinal_(ordinal) {
  select();
  stream_ = make_stream();
  flag_ = allocate(sizeof(int));
}

void Device::select() const { check(cudaSetDevice(ordinal_), "cudaSetDevice"); }

std::vector<void*> Device::buffers(const std::vector<std::size_t>& sizes) {
  std::size_t total = 0;
  for (const std::size_t size : sizes) total += aligned(size);
  if (total > memory_size_) {
    memory_.reset();
    memory_size_ = 0;
    memory_ = allocate(total);
    memory_size_ = total;
  }
  std::vector<void*> starts;
  starts.reserve(sizes.size());
  char* next = static_cast<char*>(memory_.get());
  for (const std::size_t size : sizes) {
    starts.push_back(next);
    next += aligned(size);
  }
  return starts;
}

void* Device::pinned(std::size_t size) {
  if (size > pinned_size_) {
    void* data = nullptr;
    check_allocation(cudaHostAlloc(&data, size, cudaHostAllocDefault), "cudaHostAlloc");
    pinned_.reset(data, cudaFreeHost);
    pinned_size_ = size;
  }
  return pinned_.get();
}

void Device::wait() const {
  check(cudaGetLastError(), "a kernel's launch");
  check(cudaStreamSynchronize(stream()), "cudaStreamSynchronize");
}

bool Device::holds(const void* data, const Delivery& delivery) const {
  int wrong = 0;
  check(cudaMemsetAsync(flag_.get(), 0, sizeof wrong, stream()), "cudaMemsetAsync");
  kernels::check(static_cast<const float*>(data), delivery, static_cast<int*>(flag_.get()),
                 stream());
  check(cudaMemcpyAsync(&wrong, flag_.get(), sizeof wrong, cudaMemcpyDeviceToHost, stream()),
        "cudaMemcpyAsync");
  wait();
  return wrong == 0;
}

}  // namespace stepsim::probes
