#include "calibrate/system/tree.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <fstream>
#include <set>

#include "core/error.hpp"
#include "core/words.hpp"

namespace stepsim::calibrate {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_bytes = std::size_t{4} << 20;
constexpr int most_cpus = 8192;  // The kernel's own limit.

/// `path` under `root`, which ".." cannot leave.
fs::path under(const fs::path& root, const fs::path& path) {
  return root / ("/" / path).lexically_normal().relative_path();
}

}  // namespace

SystemTree::SystemTree(Path root, Path copy) : root_(std::move(root)), copy_(std::move(copy)) {}

SystemTree::Path SystemTree::real(const Path& path) const {
  return live() ? path : under(root_, path);
}

bool SystemTree::exists(const Path& path) const {
  std::error_code failure;
  const fs::file_status status = fs::status(real(path), failure);
  if (!copy_.empty() && fs::is_directory(status)) {
    fs::create_directories(under(copy_, path), failure);
  } else if (!copy_.empty() && fs::exists(status) && !fs::exists(under(copy_, path), failure)) {
    keep(path, "");
  }
  return fs::exists(status);
}

std::string SystemTree::bytes(const Path& path) const {
  std::error_code failure;
  if (!fs::is_regular_file(real(path), failure)) return {};
  std::ifstream file(real(path), std::ios::binary);
  std::string content;
  std::array<char, 4096> block;
  while (content.size() < most_bytes && (file.read(block.data(), block.size()) || file.gcount())) {
    content.append(block.data(), file.gcount());
  }
  keep(path, content);
  return content;
}

std::string SystemTree::text(const Path& path) const { return std::string(trimmed(bytes(path))); }

std::optional<double> SystemTree::number(const Path& path) const {
  return leading_number(bytes(path));
}

std::vector<std::string> SystemTree::entries(const Path& folder) const {
  std::vector<std::string> names;
  std::error_code failure;
  for (fs::directory_iterator entry(real(folder), failure);
       !failure && entry != fs::directory_iterator(); entry.increment(failure)) {
    names.push_back(entry->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

std::vector<std::string> SystemTree::pieces(const Path& path,
                                            const std::vector<std::string_view>& starts,
                                            std::string_view separators) const {
  std::vector<std::string> found = split(without_copy().bytes(path), separators);
  std::erase_if(found, [&](const std::string& piece) {
    return std::ranges::none_of(starts, [&](auto start) { return piece.starts_with(start); });
  });
  if (!copy_.empty() && !found.empty()) {
    std::vector<std::string> kept = split(SystemTree(copy_).bytes(path), separators);
    for (const std::string& piece : found) {
      if (std::ranges::count(kept, piece) == 0) kept.push_back(piece);
    }
    keep(path, joined(kept, separators.substr(0, 1)));
  }
  return found;
}

std::string SystemTree::after(const Path& path, std::string_view start) const {
  const std::vector<std::string> lines = pieces(path, {start});
  return lines.empty() ? "" : std::string(trimmed(lines.front().substr(start.size())));
}

SystemTree::Path SystemTree::target(const Path& path) const {
  std::error_code failure;
  const Path link = fs::read_symlink(real(path), failure);
  if (failure) return path;
  if (!copy_.empty()) {
    fs::create_directories(under(copy_, path).parent_path(), failure);
    // Relative, so that nothing is written through it to the machine's own files.
    const Path whole = ("/" / path.parent_path() / link).lexically_normal();
    fs::create_symlink(whole.lexically_relative(path.parent_path()), under(copy_, path), failure);
  }
  return (path.parent_path() / link).lexically_normal();
}

std::string SystemTree::recorded(const std::string& name,
                                 const std::function<std::string()>& ask) const {
  const Path path = "/recorded/" + name;
  std::string answer = !live() && exists(path) ? bytes(path) : ask();
  keep(path, answer);
  return answer;
}

void SystemTree::keep(const Path& path, std::string_view content) const {
  if (copy_.empty()) return;
  const Path kept = under(copy_, path);
  std::error_code failure;
  fs::create_directories(kept.parent_path(), failure);
  std::ofstream file(kept, std::ios::binary);
  if (!(file << content).flush()) throw InputError("", "cannot be written", "", kept);
}

void SystemTree::keep_with_date(const Path& path) const {
  if (copy_.empty()) return;
  keep(path, "");
  std::error_code failure;
  fs::last_write_time(under(copy_, path), fs::last_write_time(real(path), failure), failure);
  fs::permissions(under(copy_, path), fs::status(real(path), failure).permissions(), failure);
}

std::optional<double> leading_number(std::string_view text) {
  text = trimmed(text);
  double number = 0;
  const auto read = std::from_chars(text.data(), text.data() + text.size(), number);
  if (read.ec == std::errc() && number >= 0 && number <= 0x1p63) return number;
  return std::nullopt;
}

int leading_count(std::string_view text) {
  const double number = leading_number(text).value_or(0);
  return number > 1e6 ? 0 : static_cast<int>(number);
}

std::vector<int> cpu_list(std::string_view text) {
  std::set<int> cpus;
  for (const std::string& range : split(text.substr(0, std::size_t{8} * most_cpus), ",")) {
    if (!leading_number(range)) continue;
    const int last = std::min(leading_count(range.substr(range.find('-') + 1)), most_cpus - 1);
    const int first = std::max(leading_count(range), cpus.empty() ? 0 : *cpus.rbegin());
    for (int cpu = first; cpu <= last; ++cpu) cpus.insert(cpu);
  }
  return {cpus.begin(), cpus.end()};
}

}  // namespace stepsim::calibrate
