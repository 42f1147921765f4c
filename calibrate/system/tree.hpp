#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stepsim::calibrate {

/// The files of a machine: this one's, or a folder that stands for its root. A file that is
/// missing, unreadable or no plain file reads as empty.
class SystemTree {
 public:
  using Path = std::filesystem::path;

  /// All that is read is also written to the folder `copy`, which can then serve as a root.
  explicit SystemTree(Path root = "/", Path copy = {});

  [[nodiscard]] bool live() const { return root_ == "/"; }
  [[nodiscard]] Path real(const Path& path) const;
  [[nodiscard]] SystemTree without_copy() const { return SystemTree(root_); }

  [[nodiscard]] bool exists(const Path& path) const;
  [[nodiscard]] std::string bytes(const Path& path) const;  ///< At most the first 4 MiB.
  [[nodiscard]] std::string text(const Path& path) const;   ///< Trimmed.
  [[nodiscard]] std::optional<double> number(const Path& path) const;
  [[nodiscard]] std::vector<std::string> entries(const Path& folder) const;  ///< Sorted.

  /// The pieces of a file that start with one of `starts`. Only those are copied.
  [[nodiscard]] std::vector<std::string> pieces(const Path& path,
                                                const std::vector<std::string_view>& starts,
                                                std::string_view separators = "\n") const;

  /// What follows `start` on the first line that has it, trimmed.
  [[nodiscard]] std::string after(const Path& path, std::string_view start) const;

  /// Where the link at `path` leads, or `path` if it is none.
  [[nodiscard]] Path target(const Path& path) const;

  /// What no file tells: the text of /recorded/`name` in a saved tree, else that of `ask`.
  [[nodiscard]] std::string recorded(const std::string& name,
                                     const std::function<std::string()>& ask) const;

  /// Writes to the copy, if there is one.
  void keep(const Path& path, std::string_view content) const;

  /// The same for an empty file with the date and mode of the one at `path`.
  void keep_with_date(const Path& path) const;

 private:
  Path root_;
  Path copy_;
};

/// The number that `text` starts with, if it is from 0 to 2^63: 16 for "16.0 GT/s PCIe".
[[nodiscard]] std::optional<double> leading_number(std::string_view text);

/// The same as a count. Zero where there is none, or it is over a million.
[[nodiscard]] int leading_count(std::string_view text);

/// "0-2,8" as 0, 1, 2, 8.
[[nodiscard]] std::vector<int> cpu_list(std::string_view text);

}  // namespace stepsim::calibrate
