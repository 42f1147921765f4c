# Finds the libraries of scripts/packages.txt, or names all that are missing in one line.
file(STRINGS ${PROJECT_SOURCE_DIR}/scripts/packages.txt rows REGEX "^stepsim +required +header")
set(from_debian "")
set(from_conda "")
foreach(row ${rows})
  string(REGEX MATCH "([^ ]+) +([^ ]+) +([^ ]+)$" names "${row}")
  set(debian ${CMAKE_MATCH_1})
  set(conda ${CMAKE_MATCH_2})
  set(library ${CMAKE_MATCH_3})
  find_package(${library} CONFIG QUIET)
  if(NOT ${library}_FOUND)
    string(APPEND from_debian " ${debian}")
    string(APPEND from_conda " ${conda}")
  endif()
endforeach()

if(STEPSIM_PYTHON)
  find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
  if(NOT Python_FOUND)
    string(APPEND from_debian " python3-dev")
    string(APPEND from_conda " python")
  endif()
endif()

# CMake wraps a message unless it starts with a space.
if(from_debian)
  message(FATAL_ERROR " stepsim needs C++ libraries: run `sudo apt install${from_debian}`"
    " or `conda install -c conda-forge${from_conda}`, and try again")
endif()
