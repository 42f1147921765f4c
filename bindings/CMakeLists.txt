execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
  OUTPUT_VARIABLE pybind11_from_pip OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(pybind11 CONFIG REQUIRED HINTS ${pybind11_from_pip})

stepsim_sources(sources)
pybind11_add_module(_core NO_EXTRAS ${sources})
target_link_libraries(_core PRIVATE stepsim_commands fmt::fmt TBB::tbb)
target_compile_definitions(_core PRIVATE STEPSIM_VERSION="${PROJECT_VERSION}")
stepsim_warnings(_core)

# python/ in the build folder can be imported as it is: the extension, and links to all else.
set(package ${PROJECT_BINARY_DIR}/python/stepsim)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package}/bin)
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/stepsim stepsim/*)
list(REMOVE_ITEM modules __pycache__)
foreach(module ${modules})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/stepsim/${module} ${package}/${module} SYMBOLIC)
endforeach()
foreach(program stepsim stepsim-probes)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/${program} ${package}/bin/${program} SYMBOLIC)
endforeach()
add_custom_target(python DEPENDS _core stepsim)
