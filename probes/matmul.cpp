// The product of a linear layer, y = x W', as PyTorch asks for it. cuBLAS counts by columns, so
// that is D = A' B with A the weights: the "TN" layout, which is also the only one that fp8 has.
#include <cublasLt.h>

#include <cstdint>
#include <string>

#include "probes/kernels.hpp"
#include "probes/task.hpp"

namespace stepsim::probes {
namespace {

/// What NVIDIA recommends from Hopper on; older GPUs use less.
constexpr std::size_t workspace_size = std::size_t{32} << 20;

struct Types {
  Format format;
  cudaDataType_t input;
  cudaDataType_t output;
  std::size_t output_size;
  cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
};

Types types_of(const Message& request) {
  const std::string name = request.text("precision");
  if (name == "fp32") return {{8, 23}, CUDA_R_32F, CUDA_R_32F, 4};
  if (name == "tf32") return {{8, 23}, CUDA_R_32F, CUDA_R_32F, 4, CUBLAS_COMPUTE_32F_FAST_TF32};
  if (name == "fp16") return {{5, 10}, CUDA_R_16F, CUDA_R_16F, 2};
  if (name == "bf16") return {{8, 7}, CUDA_R_16BF, CUDA_R_16BF, 2};
  if (name == "fp8") return {{4, 3}, CUDA_R_8F_E4M3, CUDA_R_16BF, 2};
  throw Unsupported("there is no precision " + name);
}

void check_blas(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const std::string reason = std::string(call) + ": " + cublasLtGetStatusString(status);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH) {
    throw Unsupported(reason);
  }
  throw std::runtime_error(reason);
}

Owned<cublasLtHandle_t> make_handle() {
  cublasLtHandle_t handle = nullptr;
  check_blas(cublasLtCreate(&handle), "cublasLtCreate");
  return {handle, cublasLtDestroy};
}

Owned<cublasLtMatrixLayout_t> make_layout(cudaDataType_t type, std::size_t rows,
                                          std::size_t columns) {
  cublasLtMatrixLayout_t layout = nullptr;
  check_blas(
      cublasLtMatrixLayoutCreate(&layout, type, rows, columns, static_cast<std::int64_t>(rows)),
      "cublasLtMatrixLayoutCreate");
  return {layout, cublasLtMatrixLayoutDestroy};
}

/// `scale` is a float on the GPU.
Owned<cublasLtMatmulDesc_t> make_operation(const Types& types, const void* scale) {
  cublasLtMatmulDesc_t made = nullptr;
  check_blas(cublasLtMatmulDescCreate(&made, types.compute, CUDA_R_32F),
             "cublasLtMatmulDescCreate");
  Owned<cublasLtMatmulDesc_t> operation(made, cublasLtMatmulDescDestroy);
  const auto set = [&](cublasLtMatmulDescAttributes_t attribute, const auto& value) {
    check_blas(cublasLtMatmulDescSetAttribute(made, attribute, &value, sizeof value),
               "cublasLtMatmulDescSetAttribute");
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, std::int32_t{CUBLAS_OP_T});
  if (types.input == CUDA_R_8F_E4M3) {
    set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, scale);
    set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, scale);
  }
  return operation;
}

Owned<cublasLtMatmulPreference_t> make_preference() {
  cublasLtMatmulPreference_t made = nullptr;
  check_blas(cublasLtMatmulPreferenceCreate(&made), "cublasLtMatmulPreferenceCreate");
  Owned<cublasLtMatmulPreference_t> preference(made, cublasLtMatmulPreferenceDestroy);
  const std::uint64_t size = workspace_size;
  check_blas(cublasLtMatmulPreferenceSetAttribute(made, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                                  &size, sizeof size),
             "cublasLtMatmulPreferenceSetAttribute");
  return preference;
}

struct Shape {
  explicit Shape(const Message& request)
      : rows(request.number<std::size_t>("rows")),
        columns(request.number<std::size_t>("columns")),
        depth(request.number<std::size_t>("depth")) {}
  std::size_t rows;
  std::size_t columns;
  std::size_t depth;
};

}  // namespace

std::vector<std::size_t> matmul_sizes(const Message& request) {
  const Types types = types_of(request);
  const Shape shape(request);
  return {shape.depth * shape.columns * types.format.size(),
          shape.depth * shape.rows * types.format.size(),
          shape.columns * shape.rows * types.output_size, workspace_size, sizeof(float)};
}

Enqueue matmul(const Message& request, const Device& device, const std::vector<void*>& buffers) {
  const Types types = types_of(request);
  const Shape shape(request);
  void* const weights = buffers.at(0);
  void* const input = buffers.at(1);
  void* const output = buffers.at(2);
  void* const workspace = buffers.at(3);
  void* const scale = buffers.at(4);
  kernels::fill_random(weights, shape.depth * shape.columns, types.format, device.stream());
  kernels::fill_random(input, shape.depth * shape.rows, types.format, device.stream());
  kernels::fill_sent(static_cast<float*>(scale), 1, 0, device.stream());  // One.

  const auto handle = make_handle();
  const auto operation = make_operation(types, scale);
  const auto a = make_layout(types.input, shape.depth, shape.columns);
  const auto b = make_layout(types.input, shape.depth, shape.rows);
  const auto d = make_layout(types.output, shape.columns, shape.rows);
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  check_blas(
      cublasLtMatmulAlgoGetHeuristic(handle.get(), operation.get(), a.get(), b.get(), d.get(),
                                     d.get(), make_preference().get(), 1, &best, &found),
      "cublasLtMatmulAlgoGetHeuristic");
  if (found == 0) throw Unsupported("cuBLASLt has no kernel for it");

  Enqueue enqueue = [=](cudaStream_t stream) {
    const float alpha = 1;
    const float beta = 0;
    check_blas(cublasLtMatmul(handle.get(), operation.get(), &alpha, weights, a.get(), input,
                              b.get(), &beta, output, d.get(), output, d.get(), &best.algo,
                              workspace, workspace_size, stream),
               "cublasLtMatmul");
  };
  // The first call loads the kernel, which can deadlock while a collective runs.
  enqueue(device.stream());
  device.wait();
  return enqueue;
}

}  // namespace stepsim::probes
