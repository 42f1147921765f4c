#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "core/job_files.hpp"
#include "formats/node.hpp"
#include "formats/shell/text.hpp"

namespace stepsim::formats::shell {

inline constexpr std::size_t largest_job_file = 16'000'000;

/// The files of one job, in one space of addresses.
class Sources {
 public:
  struct File : JobFile {
    std::uint32_t first = 0;  ///< The address of its first byte.
    Text letters;             ///< Without a BOM, and with "\n" for every kind of line end.
    std::vector<std::uint32_t> line_starts;
    Place start;
  };

  enum class Disk { closed, open };

  Sources(const std::vector<JobFile>& files, Disk disk);

  /// The file that a job calls `named`, which may be a path on another machine. It is looked for
  /// among the given files, from `folder`, and beside and above the file that holds `near`.
  [[nodiscard]] const File* find(const std::string& named, const std::string& folder,
                                 std::uint32_t near);

  [[nodiscard]] const std::deque<File>& files() const { return files_; }
  [[nodiscard]] const File* file_at(std::uint32_t address) const;
  [[nodiscard]] Place place(std::uint32_t address) const;
  [[nodiscard]] std::string_view excerpt(Span span) const;
  [[noreturn]] void refuse(std::uint32_t address, std::string problem, std::string fix) const;

 private:
  const File& add(JobFile file);
  const File* open(const std::string& path);

  std::deque<File> files_;
  Disk disk_;
  std::uint32_t next_address_ = 1;
};

/// Absolute, without `.` and `..`. Links are not followed.
[[nodiscard]] std::string full_path(const std::string& path, const std::string& folder = {});
[[nodiscard]] std::string folder_of(const std::string& path);

}  // namespace stepsim::formats::shell
