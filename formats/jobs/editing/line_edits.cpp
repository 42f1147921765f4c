#include <fmt/format.h>

#include <algorithm>

#include "core/words.hpp"
#include "formats/jobs/editing/splices.hpp"
#include "formats/jobs/edits.hpp"

namespace stepsim::formats {
namespace {

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  for (std::size_t end = 0; !text.empty(); text.remove_prefix(std::min(end + 1, text.size()))) {
    end = std::min(text.find('\n'), text.size());
    lines.push_back(trimmed(text.substr(0, end)));
  }
  return lines;
}

/// Without the backslash or comma that joins it to the next.
std::string_view bare(std::string_view line) {
  if (line.ends_with('\\') || line.ends_with(',')) line.remove_suffix(1);
  return trimmed(line);
}

/// Leaves out the words that two long lines start and end with alike.
void keep_difference(std::string& before, std::string& after) {
  constexpr std::size_t short_line = 60;
  if (before.size() <= short_line) return;
  std::vector<std::string> old_words = split(before, " ");
  std::vector<std::string> new_words = split(after, " ");
  const auto both_have = [&](std::size_t count) {
    return old_words.size() > count && new_words.size() > count;
  };
  while (both_have(2) && old_words[0] == new_words[0] && old_words[1] == new_words[1]) {
    old_words.erase(old_words.begin());
    new_words.erase(new_words.begin());
  }
  while (both_have(1) && old_words.back() == new_words.back()) {
    old_words.pop_back();
    new_words.pop_back();
  }
  before = joined(old_words, " ");
  after = joined(new_words, " ");
}

}  // namespace

std::vector<LineEdit> jobs::line_edits(const JobFile& before, const std::string& after) {
  const std::vector<std::string_view> old_lines = lines_of(before.text);
  const std::vector<std::string_view> new_lines = lines_of(after);
  const auto agree = [&](std::size_t old_index, std::size_t new_index) {
    if (old_index >= old_lines.size() || new_index >= new_lines.size())
      return old_index == old_lines.size() && new_index == new_lines.size();
    return old_lines[old_index] == new_lines[new_index];
  };
  std::vector<LineEdit> edits;
  std::size_t old_index = 0;
  std::size_t new_index = 0;
  while (old_index < old_lines.size() || new_index < new_lines.size()) {
    // The nearest place where the two agree again. Edits are few and small.
    std::size_t removed = 0;
    std::size_t added = 0;
    for (std::size_t distance = 0; !agree(old_index + removed, new_index + added);) {
      removed = removed == distance ? (++distance, 0) : removed + 1;
      added = distance - removed;
    }
    for (std::size_t step = 0; step < std::max(removed, added); ++step) {
      edits.push_back({before.path, static_cast<int>(old_index + std::min(step, removed) + 1),
                       std::string(step < removed ? old_lines[old_index + step] : ""),
                       std::string(step < added ? new_lines[new_index + step] : "")});
    }
    old_index += removed + 1;
    new_index += added + 1;
  }
  return edits;
}

std::string text_of(const JobEdits& edits) {
  std::vector<std::string> parts;
  for (const LineEdit& edit : edits.lines) {
    std::string before(bare(edit.before));
    std::string after(bare(edit.after));
    if (before == after) continue;
    keep_difference(before, after);
    const std::string place = fmt::format("{}:{}", edit.file, edit.line);
    parts.push_back(before.empty()  ? fmt::format("{}: add `{}`", place, after)
                    : after.empty() ? fmt::format("{}: remove `{}`", place, before)
                                    : fmt::format("{}: change `{}` to `{}`", place, before, after));
  }
  for (const EditedFile& file : edits.files) {
    if (file.is_new)
      parts.push_back(
          fmt::format("save `{}` as {}", joined(split(file.text, " \n"), " "), file.path));
  }
  if (edits.command_changed) parts.push_back(fmt::format("start it with `{}`", edits.command));
  return joined(parts, "; ");
}

}  // namespace stepsim::formats
