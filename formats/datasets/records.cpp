#include "formats/datasets/records.hpp"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <numbers>
#include <optional>
#include <vector>

#include "core/error.hpp"
#include "formats/json.hpp"

namespace stepsim::formats {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;
constexpr std::string_view blanks = " \t\r\n";
constexpr const char* formats_read = "give a JSON array of samples, or a file with one a line";

constexpr std::size_t windows = 256;
constexpr std::size_t narrowest_window = 16 << 10;
constexpr std::size_t widest_window = 256 << 10;
constexpr std::size_t records_a_window = 8;
constexpr std::size_t largest_record = 16'000'000;

/// The length of the JSON value that `text` starts with, judged by its brackets and quotes alone.
std::size_t length_of_value(std::string_view text) {
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') {
      while (++at < text.size() && text[at] != '"') at += text[at] == '\\' ? 1 : 0;
      if (at >= text.size()) return nowhere;
    }
    if (letter == '{' || letter == '[') ++depth;
    if (letter == '}' || letter == ']') --depth;
    if (depth <= 0) return at + 1;
  }
  return nowhere;
}

class Sampler {
 public:
  Sampler(const std::string& path, const std::function<void(const Node&)>& visit)
      : path_(path), file_(path, std::ios::binary), visit_(visit) {
    std::error_code failure;
    size_ = std::filesystem::file_size(path, failure);
    if (!file_) refuse(std::string("cannot be read: ") + std::strerror(errno));
    if (failure) refuse("is not a plain file, so it cannot be sampled");
  }

  RecordCount run() {
    const std::size_t start = find_first_record();
    const std::size_t first = record_at(start).size();
    const std::size_t width = std::clamp(records_a_window * first, narrowest_window, widest_window);
    const std::size_t stride = (size_ - start) / windows;
    if (stride <= 2 * width) {
      read_records(start, size_);
      count_.in_file = count_.read;
      return count_;
    }
    for (std::size_t window = 0; window < windows; ++window) {
      // Not at the same place in each stride, or records of one size would fall in step with it.
      const double shift = std::fmod(static_cast<double>(window) * std::numbers::phi, 1);
      const std::size_t from =
          start + window * stride +
          static_cast<std::size_t>(shift * static_cast<double>(stride - width));
      read_records(window == 0 ? start : next_record(from, from + width), from + width);
    }
    count_.in_file =
        std::round(count_.read * static_cast<double>(stride) / static_cast<double>(width));
    return count_;
  }

 private:
  [[noreturn]] void refuse(const std::string& problem) const {
    throw InputError("", problem, formats_read, path_);
  }

  /// At least `least` bytes from `offset` on, or all that are left. It lasts until the next call.
  std::string_view text_at(std::size_t offset, std::size_t least) {
    offset = std::min(offset, size_);
    least = std::min(least, size_ - offset);
    if (offset < buffer_start_ || offset + least > buffer_start_ + buffer_.size()) {
      buffer_start_ = offset;
      buffer_.resize(std::min(std::max(least, 2 * narrowest_window), size_ - offset));
      file_.seekg(static_cast<std::streamoff>(offset));
      if (!file_.read(buffer_.data(), std::ssize(buffer_))) refuse("changed while it was read");
    }
    return std::string_view(buffer_).substr(offset - buffer_start_);
  }

  std::size_t skip(std::size_t offset, std::string_view letters) {
    while (offset < size_ && letters.find(text_at(offset, 1).front()) != nowhere) ++offset;
    return offset;
  }

  /// Nothing where it is too large.
  std::optional<std::string_view> value_at(std::size_t offset) {
    for (std::size_t least = 1; least <= largest_record;) {
      const std::string_view text = text_at(offset, least);
      const std::size_t length = by_lines_ ? text.find('\n') : length_of_value(text);
      if (length != nowhere || offset + text.size() >= size_) return text.substr(0, length);
      least = 2 * text.size();
    }
    return std::nullopt;
  }

  std::string_view record_at(std::size_t offset) {
    const std::optional<std::string_view> text = value_at(offset);
    if (!text) refuse("has a sample of over 16 MB");
    return *text;
  }

  static std::optional<Node> parsed(std::string_view text) {
    try {
      return parse_json(text, {});
    } catch (const InputError&) {
      return std::nullopt;
    }
  }

  /// The list in {"data": [...]}, if that is how `head` begins.
  static std::size_t wrapped_list(std::string_view head) {
    for (const std::string_view key : {"\"data\"", "\"train\"", "\"instances\"", "\"examples\""}) {
      const std::size_t at = head.find(key);
      if (at == nowhere) continue;
      const std::size_t value = head.find_first_not_of(" \t\r\n:", at + key.size());
      if (value != nowhere && head[value] == '[') return value;
    }
    return nowhere;
  }

  std::size_t find_first_record() {
    std::size_t start = skip(text_at(0, 3).starts_with("\xEF\xBB\xBF") ? 3 : 0, blanks);
    const std::string head(text_at(start, 4096).substr(0, 4096));
    if (head.starts_with("PAR1")) refuse("is a Parquet file, which stepsim does not read");
    if (head.starts_with("\x1f\x8b")) refuse("is compressed");
    if (head.starts_with("version https://git-lfs")) refuse("is a Git LFS pointer, not the data");
    if (head.empty()) refuse("is empty");
    if (head.front() != '[' && head.front() != '{') refuse("is not JSON in UTF-8");

    const std::optional<std::string_view> first = value_at(start);
    const bool is_one_line = first && first->find('\n') == nowhere;
    const bool is_alone = !first || skip(start + first->size(), blanks) == size_;
    by_lines_ = is_one_line && !is_alone;
    if (is_alone) {
      const std::size_t list = head.front() == '[' ? 0 : wrapped_list(head);
      if (list != nowhere) start = skip(start + list + 1, blanks);
    }
    if (text_at(start, 1).starts_with(']')) refuse("holds no samples");
    const std::optional<Node> record = parsed(record_at(start));
    if (!record) refuse("its first sample is not valid JSON");
    if (record->map()) {
      for (const auto& member : *record->map()) first_keys_.push_back(member.first);
    }
    return start;
  }

  /// Not one of a record's own objects, such as a turn of its conversation.
  bool is_record(std::size_t offset) {
    const std::optional<std::string_view> text = value_at(offset);
    const std::optional<Node> node = text ? parsed(*text) : std::nullopt;
    if (!node || first_keys_.empty()) return node.has_value();
    const auto has = [&](const std::string& key) { return node->find(key) != nullptr; };
    return 2 * std::ranges::count_if(first_keys_, has) > std::ssize(first_keys_) ||
           std::ranges::count_if(*node->map(), [&](const auto& member) {
             return std::ranges::count(first_keys_, member.first) == 0;
           }) == 0;
  }

  /// The first that begins from `from` on, or `end`.
  std::size_t next_record(std::size_t from, std::size_t end) {
    if (by_lines_) {
      const std::size_t line_feed = text_at(from - 1, end - from).find('\n');
      return line_feed == nowhere ? end : from + line_feed;
    }
    // In an array of objects, or of lists, one begins where another has just ended.
    const std::string_view brackets = first_keys_.empty() ? "[]" : "{}";
    constexpr std::size_t look_back = 64;
    const std::size_t origin = from - look_back;
    const std::string window(text_at(origin, end - origin).substr(0, end - origin));
    for (std::size_t at = window.find(brackets[0], look_back); at != nowhere;
         at = window.find(brackets[0], at + 1)) {
      const std::size_t before = window.find_last_not_of(" \t\r\n,", at - 1);
      const std::size_t after = window.find_first_not_of(blanks, at + 1);
      const bool is_in_text = !first_keys_.empty() && after != nowhere && window[after] != '"';
      if (before != nowhere && window[before] == brackets[1] && !is_in_text &&
          is_record(origin + at))
        return origin + at;
    }
    return end;
  }

  void read_records(std::size_t offset, std::size_t end) {
    while ((offset = skip(offset, " \t\r\n,")) < end) {
      const std::string_view text = record_at(offset);
      if (!by_lines_ && text == "]") return;
      if (const std::optional<Node> record = parsed(text)) {
        visit_(*record);
        ++count_.read;
      } else if (++count_.unreadable > 100 + count_.read) {
        refuse("most of its samples are not valid JSON");
      }
      offset += text.size();
    }
  }

  const std::string& path_;
  std::ifstream file_;
  const std::function<void(const Node&)>& visit_;
  std::size_t size_ = 0;
  std::string buffer_;
  std::size_t buffer_start_ = 0;
  bool by_lines_ = false;
  std::vector<std::string> first_keys_;
  RecordCount count_;
};

}  // namespace

RecordCount sample_records(const std::string& path, const std::function<void(const Node&)>& visit) {
  return Sampler(path, visit).run();
}

}  // namespace stepsim::formats
