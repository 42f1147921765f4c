cmake_minimum_required(VERSION 3.22)
project(nvlink LANGUAGES CXX)

find_package(stepsim REQUIRED)
add_executable(nvlink nvlink.cpp)
target_link_libraries(nvlink PRIVATE stepsim::stepsim)
