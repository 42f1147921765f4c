cmake_minimum_required(VERSION 3.22)
project(stepsim VERSION 0.1.0 LANGUAGES CXX)

option(STEPSIM_PYTHON "Build the Python package (needs Python's headers and pybind11)" OFF)
option(STEPSIM_UNITY "Compile the files of each folder as one unit" ON)
option(STEPSIM_TESTS "Build the tests (needs doctest; uses SimGrid if found)" OFF)
option(STEPSIM_BENCHMARKS "Build the benchmarks (needs Google Benchmark; uses SimGrid if found)" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With relative paths, all checkouts and pip's copies of them share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER
    ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

find_package(fmt REQUIRED)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Folders)

# One target a folder, each after those that it may use (docs/architecture.md).
foreach(folder core topology workload sim estimate planner calibrate formats report commands cli)
  add_subdirectory(${folder})
endforeach()

if(STEPSIM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
include(Probes)
if(STEPSIM_PYTHON)
  add_subdirectory(bindings)
endif()
if(STEPSIM_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
