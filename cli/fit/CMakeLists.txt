# For maintainers: scripts/refit runs it.
add_executable(stepsim-fit EXCLUDE_FROM_ALL main.cpp)
target_link_libraries(stepsim-fit PRIVATE stepsim_estimate stepsim_formats fmt::fmt)
set_target_properties(stepsim-fit PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
stepsim_warnings(stepsim-fit)
