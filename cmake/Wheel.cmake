# What a wheel holds beside the files of bindings/stepsim/: the extension, the programs, and the
# shared libraries that a machine with only a C++ runtime lacks.
set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN/lib)
set_target_properties(stepsim PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS _core stepsim RUNTIME_DEPENDENCY_SET libraries
  LIBRARY DESTINATION stepsim
  RUNTIME DESTINATION stepsim/bin)
install(RUNTIME_DEPENDENCY_SET libraries DESTINATION stepsim/lib
  PRE_INCLUDE_REGEXES fmt tbb toml yaml
  PRE_EXCLUDE_REGEXES .*)
install(PROGRAMS ${PROJECT_BINARY_DIR}/stepsim-probes DESTINATION stepsim/bin OPTIONAL)
