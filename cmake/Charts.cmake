# Builds the page of --html into `target`: the files of report/html/, and plotly.js as the Python
# package `plotly` carries it. The assembler copies them in, so their megabytes are never compiled,
# and are read from disk only when a page is made. -DSTEPSIM_PLOTLY=FILE names another copy.
function(stepsim_embed_web_page target)
  foreach(name folders charts assembly files labels rows)  # The caller may have its own.
    unset(${name})
  endforeach()
  if(STEPSIM_PLOTLY AND NOT EXISTS "${STEPSIM_PLOTLY}")  # pip removes its build environment.
    unset(STEPSIM_PLOTLY CACHE)
  endif()
  if(NOT STEPSIM_PLOTLY)
    foreach(python ${Python_EXECUTABLE} python3)
      execute_process(
        COMMAND ${python} -c "import importlib.util as u; print(u.find_spec('plotly').origin)"
        OUTPUT_VARIABLE module OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
      if(module)
        cmake_path(REPLACE_FILENAME module package_data)
        list(APPEND folders ${module})
      endif()
    endforeach()
    find_file(STEPSIM_PLOTLY NAMES plotly.min.js plotly.js
              PATHS ${folders} /usr/share/python3-plotly NO_DEFAULT_PATH DOC "plotly.js, for --html")
  endif()
  if(STEPSIM_PLOTLY)
    set(charts ${STEPSIM_PLOTLY})
  else()
    message(STATUS "No plotly.js: --html needs python3-plotly (apt) or plotly (pip, conda)")
  endif()

  set(folder ${PROJECT_SOURCE_DIR}/report/html)
  set(page.html ${folder}/page.html)
  set(page.css ${folder}/page.css)
  set(scripts words plot timeline machine memory scaling gains frontier answer page)  # In order.
  list(TRANSFORM scripts REPLACE "(.+)" "${folder}/\\1.js")

  foreach(part page.html page.css scripts charts)
    string(MAKE_C_IDENTIFIER stepsim_web_${part} label)
    string(APPEND assembly "${label}:\n")
    foreach(file IN LISTS ${part})
      string(APPEND assembly ".incbin \"${file}\"\n")
      list(APPEND files ${file})
    endforeach()
    string(APPEND assembly "${label}_end:\n")
    string(APPEND labels "extern \"C\" const char ${label}[], ${label}_end[];\n")
    string(APPEND rows "  if (name == \"${part}\") return {${label}, ${label}_end};\n")
  endforeach()

  set(source ${CMAKE_CURRENT_BINARY_DIR}/web_parts.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "report/web_page.hpp"

asm(R"(.pushsection .rodata
@assembly@.popsection)");

#pragma GCC visibility push(hidden)
@labels@#pragma GCC visibility pop

std::string_view stepsim::report::web_part(std::string_view name) {
@rows@  return {};
}
]])
  target_sources(${target} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES
    OBJECT_DEPENDS "${files}" SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON
    COMPILE_OPTIONS -fno-lto)
endfunction()
