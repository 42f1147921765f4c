#include "formats/lines.hpp"

#include <cerrno>
#include <cstring>
#include <fstream>

#include "core/error.hpp"

namespace stepsim::formats {
namespace {

constexpr char escape = '\x1b';

/// Removes each ESC [ ... LETTER: colours, and the moves of nested progress bars.
void remove_terminal_codes(std::string& line) {
  std::size_t kept = line.find(escape);
  if (kept == std::string::npos) return;
  for (std::size_t next = kept; next < line.size(); ++next) {
    if (line[next] != escape) {
      line[kept++] = line[next];
    } else if (next + 1 < line.size() && line[next + 1] == '[') {
      next += 2;
      while (next < line.size() && (line[next] < '@' || line[next] > '~')) ++next;
    }
  }
  line.resize(kept);
}

class Splitter {
 public:
  explicit Splitter(const LineVisitor& visit) : visit_(visit) {}

  void add(std::string_view text) {
    while (!text.empty()) {
      std::string_view row = text.substr(0, text.find('\n'));
      const bool is_whole = row.size() < text.size();
      text.remove_prefix(row.size() + (is_whole ? 1 : 0));
      for (std::size_t end = row.find('\r'); end != std::string_view::npos; end = row.find('\r')) {
        keep(row.substr(0, end));
        end_line();
        row.remove_prefix(end + 1);
      }
      keep(row);
      if (!is_whole) return;
      end_line();
      ++number_;
    }
  }

  void end_line() {
    if (line_.starts_with("\xEF\xBB\xBF")) line_.erase(0, 3);
    remove_terminal_codes(line_);
    if (!line_.empty()) visit_(line_, number_);
    line_.clear();
  }

 private:
  void keep(std::string_view part) {
    while (line_.size() + part.size() > longest_log_line) {
      const std::size_t room = longest_log_line - line_.size();
      const std::size_t comma = part.substr(0, room).rfind(',');
      const std::size_t taken = comma == std::string_view::npos ? room : comma + 1;
      line_ += part.substr(0, taken);
      part.remove_prefix(taken);
      end_line();
    }
    line_ += part;
  }

  const LineVisitor& visit_;
  std::string line_;
  std::size_t number_ = 1;
};

}  // namespace

void for_each_line(const std::string& path, const LineVisitor& visit) {
  std::ifstream file(path, std::ios::binary);
  Splitter splitter(visit);
  std::string block(std::size_t{1} << 18, '\0');
  while (file.read(block.data(), std::ssize(block)) || file.gcount() > 0)
    splitter.add({block.data(), static_cast<std::size_t>(file.gcount())});
  if (!file.eof())
    throw InputError("", std::string("cannot be read: ") + std::strerror(errno), "", path);
  splitter.end_line();
}

void for_each_line_in(std::string_view text, const LineVisitor& visit) {
  Splitter splitter(visit);
  splitter.add(text);
  splitter.end_line();
}

}  // namespace stepsim::formats
