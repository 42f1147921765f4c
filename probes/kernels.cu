#include <cstdint>

#include "probes/kernels.hpp"

namespace stepsim::probes::kernels {
namespace {

constexpr unsigned threads = 256;

unsigned blocks(std::size_t count) {
  return static_cast<unsigned>((count + threads - 1) / threads);
}

__device__ std::size_t own_index() { return std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; }

__global__ void fill_random_kernel(void* data, std::size_t count, Format format) {
  const std::size_t index = own_index();
  if (index >= count) return;
  const std::uint32_t bits = random_bits(format, index);
  if (format.size() == 4) static_cast<std::uint32_t*>(data)[index] = bits;
  if (format.size() == 2) static_cast<std::uint16_t*>(data)[index] = bits;
  if (format.size() == 1) static_cast<std::uint8_t*>(data)[index] = bits;
}

__global__ void fill_sent_kernel(float* data, std::size_t count, int rank) {
  const std::size_t index = own_index();
  if (index < count) data[index] = sent(rank, index);
}

__global__ void check_kernel(const float* data, Delivery delivery, int* wrong) {
  const std::size_t index = own_index();
  if (index < delivery.received() && data[index] != delivery.at(index)) *wrong = 1;
}

template <class Element>
__global__ void copy_kernel(Element* __restrict__ to, const Element* __restrict__ from,
                            std::size_t count) {
  const std::size_t index = own_index();
  if (index < count) to[index] = from[index];
}

__global__ void add_kernel(float4* __restrict__ sum, const float4* __restrict__ left,
                           const float4* __restrict__ right, std::size_t count) {
  const std::size_t index = own_index();
  if (index >= count) return;
  const float4 a = left[index];
  const float4 b = right[index];
  sum[index] = make_float4(a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w);
}

/// AdamW late in training, when its corrections for bias are 1.
__device__ void update(float& weight, float gradient, float& mean, float& variance) {
  mean = 0.9F * mean + 0.1F * gradient;
  variance = 0.999F * variance + 0.001F * gradient * gradient;
  weight -= 1e-4F * (mean / (sqrtf(variance) + 1e-8F) + 0.01F * weight);
}

__global__ void adam_kernel(float4* __restrict__ weights, const float4* __restrict__ gradients,
                            float4* __restrict__ means, float4* __restrict__ variances,
                            std::size_t count) {
  const std::size_t index = own_index();
  if (index >= count) return;
  const float4 gradient = gradients[index];
  float4 weight = weights[index];
  float4 mean = means[index];
  float4 variance = variances[index];
  update(weight.x, gradient.x, mean.x, variance.x);
  update(weight.y, gradient.y, mean.y, variance.y);
  update(weight.z, gradient.z, mean.z, variance.z);
  update(weight.w, gradient.w, mean.w, variance.w);
  weights[index] = weight;
  means[index] = mean;
  variances[index] = variance;
}

__global__ void empty_kernel() {}

float4* wide(float* data) { return reinterpret_cast<float4*>(data); }
const float4* wide(const float* data) { return reinterpret_cast<const float4*>(data); }

}  // namespace

void fill_random(void* data, std::size_t count, Format format, cudaStream_t stream) {
  fill_random_kernel<<<blocks(count), threads, 0, stream>>>(data, count, format);
}

void fill_sent(float* data, std::size_t count, int rank, cudaStream_t stream) {
  fill_sent_kernel<<<blocks(count), threads, 0, stream>>>(data, count, rank);
}

void check(const float* data, Delivery delivery, int* wrong, cudaStream_t stream) {
  check_kernel<<<blocks(delivery.received()), threads, 0, stream>>>(data, delivery, wrong);
}

void plain_copy(float* to, const float* from, std::size_t count, cudaStream_t stream) {
  copy_kernel<<<blocks(count), threads, 0, stream>>>(to, from, count);
}

void nothing(cudaStream_t stream) { empty_kernel<<<1, 1, 0, stream>>>(); }

void copy(float* to, const float* from, std::size_t count, cudaStream_t stream) {
  copy_kernel<<<blocks(count / 4), threads, 0, stream>>>(wide(to), wide(from), count / 4);
}

void add(float* sum, const float* left, const float* right, std::size_t count,
         cudaStream_t stream) {
  add_kernel<<<blocks(count / 4), threads, 0, stream>>>(wide(sum), wide(left), wide(right),
                                                        count / 4);
}

void adam(float* weights, const float* gradients, float* means, float* variances, std::size_t count,
          cudaStream_t stream) {
  adam_kernel<<<blocks(count / 4), threads, 0, stream>>>(wide(weights), wide(gradients),
                                                         wide(means), wide(variances), count / 4);
}

}  // namespace stepsim::probes::kernels
