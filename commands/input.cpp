#include "commands/input.hpp"

#include "core/error.hpp"
#include "formats/files.hpp"

namespace stepsim::commands {

Input read_input(const std::vector<std::string>& files) {
  if (files.size() > 1) {
    throw InputError("", formats::quote(files[1]) + " is one argument too many",
                     "give one FILE, and --set before each KEY=VALUE");
  }
  return files.empty() ? Input{} : Input{formats::read_file(files.front())};
}

}  // namespace stepsim::commands
