# Run as a script: writes OUTPUT, the C++ file behind calibrate/toolkit/sources.hpp, from FOLDER.
file(GLOB names RELATIVE ${FOLDER} ${FOLDER}/*.?pp ${FOLDER}/*.cu)
set(rows "")
foreach(name ${names})
  file(READ ${FOLDER}/${name} text)
  string(APPEND rows "      {\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"calibrate/toolkit/sources.hpp\"

std::vector<stepsim::calibrate::SourceFile> stepsim::calibrate::probe_sources() {
  return {
${rows}  };
}
")
