stepsim_sources(sources ALONE command_line.cpp fit/main.cpp)
list(REMOVE_ITEM sources fit/main.cpp)
add_executable(stepsim ${sources})
target_link_libraries(stepsim PRIVATE stepsim_commands fmt::fmt CLI11::CLI11 TBB::tbb)
set_target_properties(stepsim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
stepsim_warnings(stepsim)
set_source_files_properties(command_line.cpp PROPERTIES
  COMPILE_DEFINITIONS STEPSIM_VERSION="${PROJECT_VERSION}")

add_subdirectory(fit)
