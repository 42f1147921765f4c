# Builds probes/ into stepsim-probes, beside stepsim, where CUDA 12 or later, cuBLAS and NCCL are
# found. It is one call of nvcc, as in `calibrate --build-probes`. A toolkit that does not work, as
# with a compiler too new for it, only costs a message: CMake's own CUDA support would stop the build.
find_program(NVCC nvcc HINTS ENV CUDA_HOME PATH_SUFFIXES bin PATHS /usr/local/cuda)
if(NVCC)
  file(REAL_PATH ${NVCC} nvcc)
  cmake_path(GET nvcc PARENT_PATH bin)
  cmake_path(GET bin PARENT_PATH toolkit)
  set(hints HINTS ${toolkit} ENV NCCL_HOME PATH_SUFFIXES include lib64 lib)
  find_path(NCCL_HEADERS nccl.h ${hints})
  find_library(NCCL_LIBRARY nccl ${hints})
  find_library(CUBLASLT_LIBRARY cublasLt ${hints})
  execute_process(COMMAND ${NVCC} --version OUTPUT_VARIABLE nvcc_version)
endif()
if(NOT (NCCL_HEADERS AND NCCL_LIBRARY AND CUBLASLT_LIBRARY
        AND nvcc_version MATCHES "release 1[2-9]"))
  message(STATUS "No CUDA toolkit with NCCL: `stepsim calibrate --build-probes` can fetch one")
  return()
endif()

file(GLOB probe_sources CONFIGURE_DEPENDS probes/*.cpp probes/*.cu)

# clang-tidy cannot read kernels.cu, so all else is in plain C++, and is linted as such.
if(CMAKE_CXX_CLANG_TIDY)
  list(FILTER probe_sources INCLUDE REGEX "\\.cpp$")
  add_library(probes_lint OBJECT ${probe_sources})
  target_include_directories(probes_lint PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(probes_lint SYSTEM PRIVATE ${toolkit}/include ${NCCL_HEADERS})
  stepsim_warnings(probes_lint)
  return()
endif()

file(GLOB probe_headers CONFIGURE_DEPENDS probes/*.hpp)
cmake_path(GET NCCL_LIBRARY PARENT_PATH nccl_folder)
cmake_path(GET CUBLASLT_LIBRARY PARENT_PATH cublas_folder)
set(library_path ${nccl_folder}:${cublas_folder})
if(SKBUILD)
  # On another machine, the libraries that pip installed for PyTorch serve.
  foreach(package nccl cu13 cublas)
    string(APPEND library_path ":$ORIGIN/../../nvidia/${package}/lib")
  endforeach()
endif()
set(program ${PROJECT_BINARY_DIR}/stepsim-probes)
add_custom_command(
  OUTPUT ${program}
  COMMAND ${CMAKE_COMMAND} -E rm -f ${program}
  COMMAND ${NVCC} -std=c++17 -O2 --expt-relaxed-constexpr -arch=all-major
          -Wno-deprecated-gpu-targets -Xcompiler=-pthread -I${PROJECT_SOURCE_DIR} -I${NCCL_HEADERS}
          ${probe_sources} -L${nccl_folder} -L${cublas_folder} -lnccl -lcublasLt
          -Xlinker=-rpath=${library_path} -o ${program}
          || ${CMAKE_COMMAND} -E echo "The probes were not built: try calibrate --build-probes"
  DEPENDS ${probe_sources} ${probe_headers}
  COMMENT "Building the CUDA probes"
  VERBATIM)
add_custom_target(probes ALL DEPENDS ${program})

if(STEPSIM_TESTS)
  add_test(NAME probes_were_built COMMAND test -x ${program})
endif()
