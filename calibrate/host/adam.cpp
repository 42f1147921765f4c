#include "calibrate/host/adam.hpp"

namespace stepsim::calibrate {
namespace {

[[gnu::always_inline]] inline void step(float* weights, const float* gradients, float* means,
                                        float* variances, std::size_t count) {
#pragma omp simd
  for (std::size_t index = 0; index < count; ++index) {
    const float gradient = gradients[index];
    const float mean = 0.9F * means[index] + 0.1F * gradient;
    const float variance = 0.999F * variances[index] + 0.001F * gradient * gradient;
    weights[index] -= 1e-4F * (mean / (__builtin_sqrtf(variance) + 1e-8F) + 0.01F * weights[index]);
    means[index] = mean;
    variances[index] = variance;
  }
}

#ifdef __x86_64__
[[gnu::target("avx512f")]] void step_avx512(float* weights, const float* gradients, float* means,
                                            float* variances, std::size_t count) {
  step(weights, gradients, means, variances, count);
}

[[gnu::target("avx2")]] void step_avx2(float* weights, const float* gradients, float* means,
                                       float* variances, std::size_t count) {
  step(weights, gradients, means, variances, count);
}
#endif

}  // namespace

void adam_step(float* weights, const float* gradients, float* means, float* variances,
               std::size_t count) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) {
    return step_avx512(weights, gradients, means, variances, count);
  }
  if (__builtin_cpu_supports("avx2")) return step_avx2(weights, gradients, means, variances, count);
#endif
  step(weights, gradients, means, variances, count);
}

}  // namespace stepsim::calibrate
