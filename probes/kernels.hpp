// Our own kernels. Each function only enqueues. Counts are of elements.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "probes/pattern.hpp"

namespace stepsim::probes::kernels {

void fill_random(void* data, std::size_t count, Format format, cudaStream_t stream);
void fill_sent(float* data, std::size_t count, int rank, cudaStream_t stream);

/// Sets `*wrong` to 1 if any element is not what `delivery` says.
void check(const float* data, Delivery delivery, int* wrong, cudaStream_t stream);

void plain_copy(float* to, const float* from, std::size_t count, cudaStream_t stream);
void nothing(cudaStream_t stream);

// These move 16 bytes at a time: `count` is a multiple of 4.
void copy(float* to, const float* from, std::size_t count, cudaStream_t stream);
void add(float* sum, const float* left, const float* right, std::size_t count, cudaStream_t stream);
void adam(float* weights, const float* gradients, float* means, float* variances, std::size_t count,
          cudaStream_t stream);

}  // namespace stepsim::probes::kernels
