#include <cstring>
#include <memory>
#include <vector>

#include "calibrate/host/adam.hpp"
#include "calibrate/host/host_work.hpp"
#include "calibrate/host/threads.hpp"

namespace stepsim::calibrate {
namespace {

/// `pass` gets `arrays` arrays, end to end, and the length of one.
HostWork over_arrays(Bytes moved, int threads, std::size_t arrays, double bytes_per_element,
                     void (*pass)(float*, std::size_t)) {
  const auto count = static_cast<std::size_t>(moved.value() / bytes_per_element / threads);
  const auto data = std::make_shared<std::vector<std::vector<float>>>(threads);
  on_threads(threads, [&](int thread) { (*data)[thread].assign(arrays * count, 0.5F); });
  return [=](int repeats) {
    return on_threads(threads, [&](int thread) {
      for (int repeat = 0; repeat < repeats; ++repeat) pass((*data)[thread].data(), count);
    });
  };
}

}  // namespace

HostWork memory_copy(Bytes moved, int threads) {
  return over_arrays(moved, threads, 2, 8, [](float* data, std::size_t count) {
    std::memcpy(data + count, data, count * sizeof(float));
  });
}

HostWork cpu_adam(Bytes moved, int threads) {
  return over_arrays(moved, threads, 4, 28, [](float* data, std::size_t count) {
    adam_step(data, data + count, data + 2 * count, data + 3 * count, count);
  });
}

}  // namespace stepsim::calibrate
