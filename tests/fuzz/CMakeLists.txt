# scripts/fuzz builds the harness with libFuzzer. Here it is only linted.
if(CMAKE_CXX_CLANG_TIDY)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(fuzz_lint OBJECT ${sources})
  target_link_libraries(fuzz_lint PRIVATE stepsim_formats fmt::fmt)
endif()
