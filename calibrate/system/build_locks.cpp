#include "calibrate/system/build_locks.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>

#include "calibrate/stopwatch.hpp"
#include "core/words.hpp"

namespace stepsim::calibrate {
namespace {

namespace fs = std::filesystem;
using Path = SystemTree::Path;

constexpr auto compilers = std::to_array<std::string_view>(
    {"ninja", "nvcc", "cicc", "ptxas", "cudafe++", "cc1plus", "c++", "g++", "gcc", "clang++"});
constexpr auto shared_file_systems = std::to_array<std::string_view>(
    {"nfs", "lustre", "gpfs", "beegfs", "ceph", "cifs", "smb", "wekafs", "panfs", "fuse."});

Seconds age_of(const struct stat& file) {
  return Seconds{std::max(0.0, std::difftime(std::time(nullptr), file.st_mtime))};
}

/// As _get_build_directory in torch/utils/cpp_extension.py.
Path extensions_folder(const SystemTree& tree, const Variables& variables) {
  Path folder = variables["TORCH_EXTENSIONS_DIR"];
  if (folder.empty()) {
    const Path cache = variables["XDG_CACHE_HOME"];
    if (cache.empty() && variables["HOME"].empty()) return {};
    folder = (cache.empty() ? Path(variables["HOME"]) / ".cache" : cache) / "torch_extensions";
  }
  std::error_code failure;
  const Path real = tree.live() ? fs::canonical(folder, failure) : Path();  // As /proc spells it.
  return real.empty() ? folder.lexically_normal() : real;
}

bool on_shared_disk(const SystemTree& tree, const Path& folder) {
  std::size_t longest = 0;
  std::string type;
  for (const std::string& line : split(tree.without_copy().text("/proc/mounts"), "\n")) {
    const std::vector<std::string> words = split(line, " ");
    if (words.size() < 3 || words[1].size() < longest) continue;
    if (!(folder / "").native().starts_with((Path(words[1]) / "").native())) continue;
    longest = words[1].size();
    type = words[2];
  }
  return std::ranges::any_of(shared_file_systems, [&](auto one) { return type.starts_with(one); });
}

void add_lock(BuildLocks& found, const SystemTree& tree, const Path& folder) {
  struct stat file {};
  const Path path = folder / "lock";
  if (stat(tree.real(path).c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return;
  BuildLock lock{.path = path,
                 .age = age_of(file),
                 .quiet = age_of(file),
                 .executable = (file.st_mode & S_IXUSR) != 0,
                 .on_shared_disk = on_shared_disk(tree, folder)};
  if (tree.live() && geteuid() != 0 && file.st_uid != geteuid()) found.owners_visible = false;
  tree.keep_with_date(path);
  for (const std::string& name : tree.entries(folder)) {
    if (stat(tree.real(folder / name).c_str(), &file) != 0) continue;
    lock.quiet = std::min(lock.quiet, age_of(file));
  }
  found.locks.push_back(std::move(lock));
}

RunningProcess process_at(const SystemTree& tree, const Path& folder) {
  return {.id = static_cast<int>(
              std::min(leading_number(folder.filename().native()).value_or(0), 0x1p30)),
          .name = tree.text(folder / "comm"),
          .stopped = tree.after(folder / "status", "State:").starts_with('T')};
}

/// Only the processes that matter are read through `tree`, and so saved.
void add_process(BuildLocks& found, const SystemTree& tree, const Path& folder) {
  const SystemTree unsaved = tree.without_copy();
  for (const std::string& number : unsaved.entries(folder / "fd")) {
    const Path file = folder / "fd" / number;
    const auto lock =
        std::ranges::find(found.locks, unsaved.target(file).native(), &BuildLock::path);
    if (lock == found.locks.end() || tree.target(file) == file) continue;
    if (!lock->owner || !lock->owner->stopped) lock->owner = process_at(tree, folder);
  }
  if (std::ranges::count(compilers, unsaved.text(folder / "comm")) == 0) return;
  if (tree.after(folder / "status", "State:").starts_with('Z')) return;
  const auto lock = std::ranges::find(
      found.locks, (unsaved.target(folder / "cwd") / "lock").native(), &BuildLock::path);
  const bool works_on_it = lock != found.locks.end() && tree.target(folder / "cwd") != folder;
  (works_on_it ? lock->compiler : found.other_compiler) = process_at(tree, folder);
}

}  // namespace

BuildLocks read_build_locks(const SystemTree& tree, const Variables& variables) {
  const Path top = extensions_folder(tree, variables);
  BuildLocks found{.folder = top};
  found.readable =
      !top.empty() && (access(tree.real(top).c_str(), R_OK | X_OK) == 0 || errno == ENOENT);
  if (!found.readable) return found;
  // NAME/lock, or by default py311_cu121/NAME/lock.
  for (const std::string& name : tree.entries(top)) {
    add_lock(found, tree, top / name);
    for (const std::string& inner : tree.entries(top / name)) {
      add_lock(found, tree, top / name / inner);
    }
  }
  if (found.locks.empty()) return found;

  const Stopwatch watch;
  for (const std::string& id : tree.entries("/proc")) {
    if (watch.elapsed() > Seconds{1}) {
      found.owners_visible = false;
      break;
    }
    if (leading_number(id)) add_process(found, tree, "/proc" / Path(id));
  }
  return found;
}

}  // namespace stepsim::calibrate
