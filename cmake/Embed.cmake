# Run as a script: writes OUTPUT, the C++ file behind formats/embedded.hpp, from DATA/**/*.json.
file(GLOB_RECURSE names RELATIVE ${DATA} ${DATA}/*.json)
set(rows "")
foreach(name ${names})
  file(READ ${DATA}/${name} text)
  string(APPEND rows "  if (name == \"${name}\") return R\"embedded(${text})embedded\";\n")
endforeach()
file(WRITE ${OUTPUT} "#include <stdexcept>
#include <string>

#include \"formats/embedded.hpp\"

std::string_view stepsim::formats::embedded_file(std::string_view name) {
${rows}  throw std::logic_error(\"data/\" + std::string(name) + \" was not embedded\");
}
")
