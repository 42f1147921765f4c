stepsim_folder(calibrate USES estimate LIBRARIES ${CMAKE_DL_LIBS} ALONE host/adam.cpp)

# Left to itself, the compiler keeps Adam scalar so that a square root can set errno.
set_source_files_properties(host/adam.cpp PROPERTIES
  COMPILE_OPTIONS "-O2;-fopenmp-simd;-fno-math-errno")

file(GLOB probes CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/probes/*)
set(script ${PROJECT_SOURCE_DIR}/cmake/EmbedProbes.cmake)
add_custom_command(
  OUTPUT sources.cpp
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/probes -DOUTPUT=sources.cpp -P ${script}
  DEPENDS ${probes} ${script}
  COMMENT "Embedding probes/"
  VERBATIM)
target_sources(stepsim_calibrate PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/sources.cpp)
