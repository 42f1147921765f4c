function(stepsim_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
endfunction()

# Makes the current folder the library stepsim_<name>.
# USES: our folders that it may include. LIBRARIES: third-party ones, kept out of its headers.
function(stepsim_folder name)
  cmake_parse_arguments(ARG "" "" "USES;LIBRARIES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.hpp)
  list(TRANSFORM ARG_USES PREPEND stepsim_)
  add_library(stepsim_${name} STATIC ${sources})
  set_target_properties(stepsim_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(stepsim_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(stepsim_${name} PUBLIC ${ARG_USES} PRIVATE fmt::fmt ${ARG_LIBRARIES})
  stepsim_warnings(stepsim_${name})
endfunction()

# Makes the C++ files of the current folder the test program test_<name>.
function(stepsim_tests name)
  cmake_parse_arguments(ARG "" "" "USES;LIBRARIES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(TRANSFORM ARG_USES PREPEND stepsim_)
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE test_main ${ARG_USES} ${ARG_LIBRARIES})
  stepsim_warnings(test_${name})
  add_test(NAME ${name} COMMAND test_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()
