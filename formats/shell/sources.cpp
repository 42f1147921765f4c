#include "formats/shell/sources.hpp"

#include <algorithm>
#include <filesystem>

#include "core/error.hpp"
#include "formats/files.hpp"

namespace stepsim::formats::shell {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_files = 64;
constexpr std::size_t longest_path = 1024;
constexpr int folders_above = 3;  // A script in scripts/v1/sft/ is run from the repository's root.

}  // namespace

std::string full_path(const std::string& path, const std::string& folder) {
  std::error_code failure;
  std::string full = fs::absolute(fs::path(folder) / path / ".", failure).lexically_normal();
  if (full.size() > 1 && full.back() == '/') full.pop_back();
  return full;
}

std::string folder_of(const std::string& path) { return fs::path(path).parent_path(); }

Sources::Sources(const std::vector<JobFile>& files, Disk disk) : disk_(disk) {
  for (const JobFile& file : files) add(file);
}

const Sources::File& Sources::add(JobFile file) {
  if (file.text.size() > largest_job_file) {
    throw InputError("", "a script or config may have 16 MB at most", "is this the right file?",
                     file.path);
  }
  if (files_.size() == most_files || next_address_ > 2 * largest_job_file) {
    throw InputError("", "the job has over 64 files, or over 32 MB of them",
                     "give only the script that starts the training", file.path);
  }
  if (file.text.find('\0') != std::string::npos) {
    throw InputError("", "this is not a text file, or not one in UTF-8",
                     "give a launch script or a config, saved as UTF-8", file.path);
  }
  File& added = files_.emplace_back(File{std::move(file), next_address_});
  const std::string& text = added.text;
  next_address_ += text.size() + 1;
  added.start = {std::make_shared<const Source>(Source{added.path, folder_of(added.path)}), 1};
  added.line_starts = {added.first};
  added.letters.reserve(text.size());
  for (std::uint32_t index = text.starts_with("\xEF\xBB\xBF") ? 3 : 0; index < text.size();) {
    Letter letter{.at = added.first + index, .length = 1, .character = text[index]};
    if (letter.character == '\r') {
      letter.character = '\n';
      if (text[index + 1] == '\n') letter.length = 2;
    }
    index += letter.length;
    if (letter.character == '\n') added.line_starts.push_back(added.first + index);
    added.letters.push_back(letter);
  }
  return added;
}

const Sources::File* Sources::open(const std::string& path) {
  for (const File& file : files_) {
    if (full_path(file.path) == path) return &file;
  }
  std::error_code failure;
  if (disk_ == Disk::closed || !fs::is_regular_file(path, failure)) return nullptr;
  const std::string nearby = fs::path(path).lexically_proximate(fs::current_path(failure));
  const std::string& shown = nearby.starts_with("..") ? path : nearby;
  return &add({shown, file_text(shown)});
}

const Sources::File* Sources::find(const std::string& named, const std::string& folder,
                                   std::uint32_t near) {
  const std::string name = base_name(named);
  const File* const naming = file_at(near);
  if (name.empty() || named.size() > longest_path) return nullptr;
  for (const File& file : files_) {
    if (file.given && &file != naming && base_name(file.path) == name) return &file;
  }
  if (const File* file = open(full_path(named, folder))) return file;
  if (!naming) return nullptr;

  const std::string beside = folder_of(full_path(naming->path));
  std::string above = beside;
  for (int level = 0; level <= folders_above; ++level, above = folder_of(above)) {
    if (const File* file = open(full_path(named, above))) return file;
  }
  for (std::size_t slash = named.find('/'); slash != named.npos;
       slash = named.find('/', slash + 1)) {
    if (const File* file = open(full_path(named.substr(slash + 1), beside))) return file;
  }
  return open(full_path(named));
}

const Sources::File* Sources::file_at(std::uint32_t address) const {
  for (const File& file : files_) {
    if (address >= file.first && address <= file.first + file.text.size()) return &file;
  }
  return nullptr;
}

Place Sources::place(std::uint32_t address) const {
  const File* const file = file_at(address);
  if (!file) return {};
  const auto line = std::ranges::upper_bound(file->line_starts, address);
  return {file->start.source, static_cast<int>(line - file->line_starts.begin())};
}

std::string_view Sources::excerpt(Span span) const {
  const File* const file = file_at(span.begin);
  if (!file) return {};
  return std::string_view(file->text).substr(span.begin - file->first, span.end - span.begin);
}

void Sources::refuse(std::uint32_t address, std::string problem, std::string fix) const {
  throw InputError("", std::move(problem), std::move(fix), place(address).text());
}

}  // namespace stepsim::formats::shell
