#include "formats/files.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <system_error>

#include "core/error.hpp"
#include "core/words.hpp"
#include "formats/embedded.hpp"
#include "formats/json.hpp"
#include "formats/tree_builder.hpp"
#include "formats/yaml.hpp"

namespace stepsim::formats {
namespace {

namespace fs = std::filesystem;

std::string last_failure() { return std::generic_category().message(errno); }

std::string contents(std::istream& stream, const std::string& name) {
  std::string text;
  std::array<char, 1 << 16> block;
  while (stream.read(block.data(), block.size()) || stream.gcount() > 0) {
    text.append(block.data(), stream.gcount());
    if (text.size() > largest_input) {
      throw InputError("", "the input is over 64 MB",
                       "is this the right file? A long list of scenarios can be split", name);
    }
  }
  if (!stream.eof()) throw InputError("", "cannot be read: " + last_failure(), "", name);
  return text;
}

Place first_line(Source source) { return {std::make_shared<const Source>(std::move(source)), 1}; }

}  // namespace

std::string file_text(const std::string& path) {
  if (path == "-") return contents(std::cin, "<stdin>");
  std::ifstream file(path, std::ios::binary);
  return contents(file, path);
}

Node read_file(const std::string& path) {
  if (path == "-") return read_text(file_text(path), {"<stdin>"});
  return read_text(file_text(path), {path, fs::path(path).parent_path()});
}

Node read_text(const std::string& text, Source source) {
  const bool must_be_json = lower_case(source.name).ends_with(".json");
  const Place start = first_line(std::move(source));
  try {
    return parse_json(text, start);  // JSON is YAML too, but this parser is many times faster.
  } catch (const JsonSyntaxError&) {
    if (must_be_json) throw;
  }
  return parse_yaml(text, start);
}

Node read_embedded(std::string_view name) {
  return parse_json(embedded_file(name), first_line({fmt::format("data/{}", name)}));
}

void write_file(const std::string& path, std::string_view text) {
  // Renaming would replace a link, a pipe or a device instead of writing to it.
  std::error_code failure;
  const bool in_place = fs::is_other(path, failure);
  const std::string target =
      fs::is_regular_file(path, failure) ? fs::canonical(path).string() : path;
  const std::string draft = in_place ? path : fmt::format("{}.{}.partial", target, getpid());

  std::ofstream file(draft, std::ios::binary);
  file << text;
  file.close();
  if (file && (in_place || std::rename(draft.c_str(), target.c_str()) == 0)) return;

  const std::string why = last_failure();
  if (!in_place) fs::remove(draft, failure);
  throw InputError("", "cannot be written: " + why, "", path);
}

}  // namespace stepsim::formats
