#include "formats/paths.hpp"

#include <cstdlib>
#include <filesystem>

namespace stepsim::formats {

std::string resolved_path(const std::string& typed, const Place& place) {
  if (typed.starts_with("~/")) return variable_or("HOME", "~") + typed.substr(1);
  return std::filesystem::path(place.source ? place.source->folder : "") / typed;
}

std::string variable_or(const char* name, const std::string& otherwise) {
  const char* const value = std::getenv(name);
  return value && *value != '\0' ? value : otherwise;
}

}  // namespace stepsim::formats
