find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED) # Only its headers, so nothing more is linked.
stepsim_folder(formats USES core LIBRARIES Boost::headers nlohmann_json::nlohmann_json ${YAML_CPP_LIBRARIES})
target_include_directories(stepsim_formats SYSTEM PRIVATE ${TOML_INCLUDE_DIR})

file(GLOB_RECURSE data CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/data/*.json)
set(script ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
add_custom_command(
  OUTPUT embedded.cpp
  COMMAND ${CMAKE_COMMAND} -DDATA=${PROJECT_SOURCE_DIR}/data -DOUTPUT=embedded.cpp -P ${script}
  DEPENDS ${data} ${script}
  COMMENT "Embedding data/"
  VERBATIM)
target_sources(stepsim_formats PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
