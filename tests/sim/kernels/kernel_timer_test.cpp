#include "sim/kernels/kernel_timer.hpp"

#include <doctest/doctest.h>

#include "tests/support/scenarios.hpp"

namespace stepsim::sim {
namespace {

using workload::DType;
using workload::Operator;
using workload::OperatorKind;

double tflops(const std::string& name, const Operator& op, KernelSettings settings = {}) {
  const Gpu gpu = tests::scenario_of("model=gpt2 cluster.gpu=" + name).cluster.gpu_at(0);
  if (settings.power_limit == Watts{}) settings.power_limit = gpu.power;
  // The priors stand for microbenchmarks, and the fitted values for hours of training.
  Parameters priors;
  for (std::size_t index = 0; index < Parameters::count; ++index)
    priors[index] = tests::knowledge().beliefs[index].prior;
  const KernelTimer timer(gpu, settings, priors.compute);
  return op.flops.value() / timer.duration(op, Phase::forward).value() / 1e12;
}

Operator product(double m, double n, double k) {
  return {.kind = OperatorKind::gemm,
          .type = DType::half,
          .m = m,
          .n = n,
          .k = k,
          .flops = Flops{2 * m * n * k},
          .traffic = Bytes{2 * (m * k + k * n + m * n)}};
}

/// 16k tokens in 16 heads of 128, as in FlashAttention's charts.
Operator causal_attention(double length) {
  const double heads = 16 * 16384 / length;
  return {.kind = OperatorKind::attention,
          .type = DType::half,
          .m = length,
          .n = length,
          .k = 128,
          .batch = heads,
          .flops = Flops{2 * heads * length * length * 128},
          .traffic = Bytes{8 * heads * length * 128}};
}

doctest::Approx about(double published) { return doctest::Approx(published).epsilon(0.2); }

}  // namespace

TEST_CASE("products run near the rates of aiconfigurator's tables") {
  CHECK(tflops("a100-sxm-80gb", product(4096, 4096, 4096)) == about(255));
  CHECK(tflops("a100-sxm-80gb", product(512, 4096, 4096)) == about(189));
  CHECK(tflops("a100-sxm-80gb", product(8192, 1024, 1024)) == about(183));
  CHECK(tflops("l40s", product(4096, 4096, 4096)) == about(220));
}

TEST_CASE("attention runs near the rates of FlashAttention's charts") {
  CHECK(tflops("a100-sxm-80gb", causal_attention(8192), {.attention = Attention::flash2}) ==
        about(182));
  CHECK(tflops("h100-sxm", causal_attention(8192), {.attention = Attention::flash2}) == about(333));
  CHECK(tflops("h100-sxm", causal_attention(8192), {.attention = Attention::flash3}) == about(602));
  CHECK(tflops("a100-sxm-80gb", causal_attention(512)) <
        0.8 * tflops("a100-sxm-80gb", causal_attention(8192)));
}

TEST_CASE("what slows a product") {
  const double usual = tflops("v100-sxm-32gb", product(8192, 50304, 768));
  CHECK(tflops("v100-sxm-32gb", product(8192, 50304, 768), {.bf16 = true}) < 15.7);
  CHECK(tflops("v100-sxm-32gb", product(8192, 50304, 768), {.power_limit = Watts{150}}) <
        0.9 * usual);
  CHECK(tflops("v100-sxm-32gb", product(8192, 50304, 768), {.power_limit = Watts{900}}) == usual);
  CHECK(tflops("p40", product(8192, 8192, 8192)) < 11.8);
}

TEST_CASE("the expected largest of normal draws agrees with the tables") {
  CHECK(expected_maximum(1) == doctest::Approx(0));
  CHECK(expected_maximum(8) == doctest::Approx(1.424).epsilon(0.01));
  CHECK(expected_maximum(1000) == doctest::Approx(3.241).epsilon(0.03));
}

}  // namespace stepsim::sim
