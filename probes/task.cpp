#include "probes/task.hpp"

#include <memory>
#include <string>

#include "probes/kernels.hpp"

namespace stepsim::probes {
namespace {

/// `arrays` of random floats, sized so that going through `passes` of them moves `bytes`.
struct Arrays {
  Arrays(const Message& request, Device& device, std::size_t arrays, std::size_t passes)
      : count(request.number<std::size_t>("bytes") / passes / 16 * 4) {
    for (void* const start : device.buffers(std::vector(arrays, count * sizeof(float)))) {
      kernels::fill_random(start, count, Format{}, device.stream());
      at.push_back(static_cast<float*>(start));
    }
  }
  std::size_t count;
  std::vector<float*> at;
};

Enqueue copying(void* to, const void* from, std::size_t size, cudaMemcpyKind kind) {
  return [=](cudaStream_t stream) {
    check(cudaMemcpyAsync(to, from, size, kind, stream), "cudaMemcpyAsync");
  };
}

Enqueue memory_copy(const Message& request, Device& device) {
  const Arrays data(request, device, 2, 2);
  const std::string variant = request.text("variant");
  if (variant == "memcpy") {
    return copying(data.at[0], data.at[1], data.count * sizeof(float), cudaMemcpyDeviceToDevice);
  }
  const auto copy = variant == "kernel" ? kernels::copy : kernels::plain_copy;
  return [=](cudaStream_t stream) { copy(data.at[0], data.at[1], data.count, stream); };
}

Enqueue elementwise(const Message& request, Device& device) {
  return [data = Arrays(request, device, 3, 3)](cudaStream_t stream) {
    kernels::add(data.at[0], data.at[1], data.at[2], data.count, stream);
  };
}

Enqueue adam(const Message& request, Device& device) {
  const Arrays data(request, device, 4, 7);
  kernels::fill_sent(data.at[3], data.count, 0, device.stream());  // Variances are positive.
  return [=](cudaStream_t stream) {
    kernels::adam(data.at[0], data.at[1], data.at[2], data.at[3], data.count, stream);
  };
}

Enqueue host_copy(const Message& request, Device& device) {
  const auto size = request.number<std::size_t>("bytes");
  const bool pinned = request.text("variant") == "pinned";
  const auto pageable = std::make_shared<std::vector<char>>(pinned ? 0 : size, 1);
  void* const host = pinned ? device.pinned(size) : pageable->data();
  void* const gpu = device.buffers({size}).front();
  const Enqueue copy = request.text("probe") == "host-to-device"
                           ? copying(gpu, host, size, cudaMemcpyHostToDevice)
                           : copying(host, gpu, size, cudaMemcpyDeviceToHost);
  return [copy, pageable](cudaStream_t stream) { copy(stream); };
}

Enqueue single_work(const Message& request, Device& device) {
  const std::string probe = request.text("probe");
  if (probe == "matmul") return matmul(request, device, device.buffers(matmul_sizes(request)));
  if (probe == "gpu-memory") return memory_copy(request, device);
  if (probe == "elementwise") return elementwise(request, device);
  if (probe == "gpu-adam") return adam(request, device);
  if (probe == "launch") return kernels::nothing;
  if (probe == "host-to-device" || probe == "device-to-host") return host_copy(request, device);
  throw Unsupported("there is no probe " + probe);
}

/// Lets `from` reach `to` directly, where it can, for as long as the result lives: without an
/// NVSwitch a GPU may have only eight peers. Otherwise CUDA copies through the host.
std::shared_ptr<void> peer_access(const Device& from, const Device& to) {
  int possible = 0;
  check(cudaDeviceCanAccessPeer(&possible, from.ordinal(), to.ordinal()),
        "cudaDeviceCanAccessPeer");
  if (possible == 0) return nullptr;
  from.select();
  const cudaError_t status = cudaDeviceEnablePeerAccess(to.ordinal(), 0);
  if (status == cudaErrorPeerAccessAlreadyEnabled) {  // By NCCL, which still needs it.
    cudaGetLastError();
    return nullptr;
  }
  check(status, "cudaDeviceEnablePeerAccess");
  return {nullptr, [own = from.ordinal(), peer = to.ordinal()](void*) {
            cudaSetDevice(own);
            cudaDeviceDisablePeerAccess(peer);
          }};
}

}  // namespace

Task single_task(const Message& request, Device& device) {
  Task task;
  task.enqueue = single_work(request, device);
  device.wait();
  return task;
}

std::vector<Task> peer_tasks(const Message& request, const std::vector<Device*>& pair) {
  const std::size_t count = request.number<std::size_t>("bytes") / sizeof(float);
  const std::size_t size = count * sizeof(float);
  std::vector<std::vector<void*>> buffers;  // To send, and to receive.
  for (Device* const device : pair) {
    device->select();
    buffers.push_back(device->buffers({size, size}));
    kernels::fill_sent(static_cast<float*>(buffers.back()[0]), count, 0, device->stream());
    check(cudaMemsetAsync(buffers.back()[1], 0, size, device->stream()), "cudaMemsetAsync");
    device->wait();
  }
  const std::vector access{peer_access(*pair.at(0), *pair.at(1)), peer_access(*pair[1], *pair[0])};

  std::vector<Task> tasks(request.text("variant") == "both-ways" ? 2 : 1);
  for (std::size_t side = 0; side < tasks.size(); ++side) {
    const Device* const own = pair[side];
    const Device* const peer = pair[1 - side];
    const void* const from = buffers[side][0];
    void* const to = buffers[1 - side][1];
    tasks[side].enqueue = [own, peer, from, to, size, access](cudaStream_t stream) {
      check(cudaMemcpyPeerAsync(to, peer->ordinal(), from, own->ordinal(), size, stream),
            "cudaMemcpyPeerAsync");
    };
    tasks[side].is_right = [=] {
      peer->select();
      return peer->holds(to, {Exchange::broadcast, 0, 1, count});
    };
  }
  return tasks;
}

}  // namespace stepsim::probes
