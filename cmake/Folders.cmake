function(stepsim_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
  # GCC takes a file that is part of a unit for a header, which others might include too.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

# Sets `result` to the C++ files under the current folder. Most of a file's time in the compiler and
# in clang-tidy goes to headers, so the files of each folder are joined into one unit, but for those
# named after ALONE. CMake's own unity builds would write absolute paths, which ccache cannot share.
function(stepsim_sources result)
  cmake_parse_arguments(ARG "" "" "ALONE" ${ARGN})
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  cmake_path(RELATIVE_PATH CMAKE_CURRENT_SOURCE_DIR BASE_DIRECTORY ${PROJECT_SOURCE_DIR}
    OUTPUT_VARIABLE here)
  foreach(file ${files})
    if(NOT STEPSIM_UNITY OR file IN_LIST ARG_ALONE OR file MATCHES "^simgrid_")
      list(APPEND sources ${file})
    else()
      set(path ${here}/${file})
      cmake_path(GET path PARENT_PATH unit)
      string(REPLACE / _ unit ${unit})
      list(APPEND units ${unit})
      string(APPEND text_of_${unit} "#include \"${path}\"  // NOLINT(bugprone-suspicious-include)\n")
    endif()
  endforeach()
  list(REMOVE_DUPLICATES units)
  foreach(unit ${units})
    file(CONFIGURE OUTPUT ${unit}.cpp CONTENT "${text_of_${unit}}")
    list(APPEND sources ${CMAKE_CURRENT_BINARY_DIR}/${unit}.cpp)
  endforeach()
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Makes the current folder the library stepsim_<name>.
# USES: our folders that it may include. LIBRARIES: third-party ones, kept out of its headers.
function(stepsim_folder name)
  cmake_parse_arguments(ARG "" "" "USES;LIBRARIES;ALONE" ${ARGN})
  stepsim_sources(sources ALONE ${ARG_ALONE})
  list(TRANSFORM ARG_USES PREPEND stepsim_)
  add_library(stepsim_${name} STATIC ${sources})
  target_include_directories(stepsim_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(stepsim_${name} PUBLIC ${ARG_USES} PRIVATE fmt::fmt ${ARG_LIBRARIES})
  stepsim_warnings(stepsim_${name})
endfunction()

# Makes the C++ files of the current folder the test program test_<name>.
function(stepsim_tests name)
  cmake_parse_arguments(ARG "" "" "USES;LIBRARIES" ${ARGN})
  stepsim_sources(sources)
  list(TRANSFORM ARG_USES PREPEND stepsim_)
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE test_main ${ARG_USES} ${ARG_LIBRARIES})
  stepsim_warnings(test_${name})
  add_test(NAME ${name} COMMAND test_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

# Gives `target` its files named simgrid_*.cpp only where SimGrid is installed.
function(stepsim_simgrid_if_found target)
  find_package(SimGrid QUIET)
  if(SimGrid_FOUND)
    target_link_libraries(${target} PRIVATE SimGrid::SimGrid)
  else()
    message(STATUS "No SimGrid: ${target} leaves out the comparison with it")
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources EXCLUDE REGEX "^simgrid_")
    set_target_properties(${target} PROPERTIES SOURCES "${sources}")
  endif()
endfunction()
