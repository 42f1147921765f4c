# Shared, so that a program that uses it needs none of our libraries' headers or CMake files.
add_library(stepsim_api SHARED stepsim.cpp)
target_link_libraries(stepsim_api PRIVATE stepsim_commands)
target_compile_features(stepsim_api INTERFACE cxx_std_17)
set_target_properties(stepsim_api PROPERTIES
  OUTPUT_NAME stepsim EXPORT_NAME stepsim SOVERSION 1 EXCLUDE_FROM_ALL "$<BOOL:${SKBUILD}>")
stepsim_warnings(stepsim_api)
