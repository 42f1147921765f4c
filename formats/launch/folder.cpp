// Writes a folder of files, all or none.

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "core/error.hpp"
#include "formats/files.hpp"
#include "formats/launch/files.hpp"

namespace stepsim::formats {
namespace {

namespace fs = std::filesystem;

void check_free(const fs::path& path, bool force) {
  std::error_code failure;
  if (!fs::exists(fs::symlink_status(path, failure))) return;
  if (fs::is_directory(path, failure))
    throw InputError("", "is a folder, where a file must go", "name another --emit folder", path);
  if (!force) {
    throw InputError("", "exists already, so nothing was written",
                     "add --force to replace it, or name another --emit folder", path);
  }
}

}  // namespace

std::vector<std::string> write_folder(const std::string& folder,
                                      const std::vector<OutputFile>& files, bool force) {
  if (folder.empty()) throw InputError("", "the folder has no name", "give one, or .", "--emit");
  std::vector<std::string> paths;
  std::vector<std::string> drafts;
  paths.reserve(files.size());
  drafts.reserve(files.size());
  for (const OutputFile& file : files)
    check_free(paths.emplace_back(fs::path(folder) / file.name), force);

  // Only renames follow the last write, and those take no space.
  std::error_code failure;
  try {
    for (std::size_t index = 0; index < files.size(); ++index) {
      const fs::path parent = fs::path(paths[index]).parent_path();
      fs::create_directories(parent, failure);
      if (failure)
        throw InputError("", "cannot be made a folder: " + failure.message(), "", parent);
      const std::string& draft =
          drafts.emplace_back(fmt::format("{}.{}.draft", paths[index], getpid()));
      write_file(draft, files[index].text);
      if (files[index].text.starts_with("#!"))
        fs::permissions(draft, fs::perms::owner_exec, fs::perm_options::add, failure);
    }
    for (std::size_t index = 0; index < files.size(); ++index) {
      fs::rename(drafts[index], paths[index], failure);
      if (failure)
        throw InputError("", "cannot be written: " + failure.message(), "", paths[index]);
    }
  } catch (const InputError&) {
    for (const std::string& draft : drafts) fs::remove(draft, failure);
    throw;
  }
  return paths;
}

}  // namespace stepsim::formats
