#pragma once

#include <optional>
#include <string>
#include <vector>

#include "calibrate/system/system.hpp"
#include "calibrate/system/tree.hpp"

namespace stepsim::calibrate {

struct RunningProcess {
  int id = 0;
  std::string name;
  bool stopped = false;  ///< As by Ctrl-Z.
};

/// A file named `lock` in the build folder of a PyTorch extension.
struct BuildLock {
  std::string path;
  Seconds age;
  Seconds quiet;  ///< Since a file beside it last changed.
  /// The older PyTorch creates it with os.open's default mode, which filelock does not use.
  bool executable = false;
  bool on_shared_disk = false;
  std::optional<RunningProcess> owner;     ///< Has it open, as either kind of owner does.
  std::optional<RunningProcess> compiler;  ///< Works in its folder.
};

struct BuildLocks {
  std::string folder;
  bool readable = true;
  std::vector<BuildLock> locks;
  std::optional<RunningProcess> other_compiler;  ///< Works on none of them, as far as can be seen.
  bool owners_visible = true;  ///< False where a lock is another user's, and we are not root.
};

/// Those under TORCH_EXTENSIONS_DIR or ~/.cache/torch_extensions. It opens and takes none of them.
[[nodiscard]] BuildLocks read_build_locks(const SystemTree& tree, const Variables& variables);

}  // namespace stepsim::calibrate
