#include "formats/jobs/python/code.hpp"

#include <algorithm>
#include <cctype>

#include "formats/tree_builder.hpp"

namespace stepsim::formats::jobs {
namespace {

bool opens(char letter) { return letter == '(' || letter == '[' || letter == '{'; }
bool closes(char letter) { return letter == ')' || letter == ']' || letter == '}'; }

/// Hides the comment or string that starts at `at`, and gives the index of its last letter.
std::size_t hide(std::string& code, std::size_t at) {
  if (code[at] == '#') {
    const std::size_t end = std::min(code.find('\n', at), code.size());
    std::fill_n(&code[at], end - at, ' ');
    return end - 1;
  }
  const bool is_long = code.compare(at, 3, std::string(3, code[at])) == 0;
  const std::string mark(is_long ? 3 : 1, code[at]);
  std::size_t end = at + mark.size();
  while (end < code.size() && code.compare(end, mark.size(), mark) != 0)
    end += code[end] == '\\' ? 2 : 1;
  end = std::min(end + mark.size(), code.size());
  std::fill_n(&code[at], end - at, is_long ? ' ' : '_');
  if (!is_long) code[at] = code[end - 1] = '"';
  return end - 1;
}

}  // namespace

PythonCode::PythonCode(const shell::Sources::File& file, const shell::Sources& sources)
    : letters_(file.letters), outline_(shell::string_of(file.letters)) {
  const auto refuse = [&](std::size_t at, const char* problem) {
    sources.refuse(letters_[at].at, problem,
                   "check it with `python -m py_compile`, which runs nothing");
  };
  int depth = 0;
  for (std::size_t at = 0; at < outline_.size(); ++at) {
    char& letter = outline_[at];
    if (letter == '#' || letter == '"' || letter == '\'') {
      at = hide(outline_, at);
    } else if (letter == '\\' && outline_[at + 1] == '\n') {
      letter = outline_[at + 1] = ' ';
    } else if ((letter == '\n' && depth > 0) || letter == '\t') {
      letter = ' ';
    } else if (opens(letter) && ++depth > deepest_input) {
      refuse(at, "brackets may be 64 levels deep at most");
    } else if (closes(letter) && --depth < 0) {
      refuse(at, "not valid Python: this bracket closes none");
    }
  }
  if (depth > 0) refuse(outline_.size() - 1, "not valid Python: a bracket is never closed");
}

std::optional<PythonCode::Function> PythonCode::function(std::string_view name) const {
  const std::string head = "def " + std::string(name) + '(';
  std::size_t start = outline_.rfind('\n' + head) + 1;
  if (start == 0 && !outline_.starts_with(head)) return std::nullopt;
  Function found{.parameters = std::min(outline_.find('(', start), outline_.size())};
  found.body = found.end = std::min(outline_.find('\n', found.parameters), outline_.size());
  while (found.end + 1 < outline_.size() && shell::is_blank(outline_[found.end + 1]))
    found.end = std::min(outline_.find('\n', found.end + 1), outline_.size());
  return found;
}

std::size_t PythonCode::end_of_value(std::size_t from) const {
  std::size_t end = from;
  for (int depth = 0; end < outline_.size(); ++end) {
    const char letter = outline_[end];
    if (depth == 0 && (letter == ',' || letter == ';' || letter == '\n' || closes(letter))) break;
    depth += opens(letter) - closes(letter);
  }
  while (end > from && outline_[end - 1] == ' ') --end;
  return end;
}

std::size_t PythonCode::end_of_name(std::size_t from) const {
  const auto continues = [](unsigned char letter) {
    return std::isalnum(letter) || letter == '_' || letter == '.';
  };
  while (from < outline_.size() && continues(outline_[from])) ++from;
  return from;
}

std::size_t PythonCode::after_blanks(std::size_t from) const {
  return std::min(outline_.find_first_not_of(' ', from), outline_.size());
}

std::string PythonCode::text(std::size_t begin, std::size_t end) const {
  return shell::string_of(shell::View(letters_).subspan(begin, end - begin));
}

shell::Span PythonCode::span(std::size_t begin, std::size_t end) const {
  const auto after = [&](std::size_t index) { return letters_[index].at + letters_[index].length; };
  if (begin == end) return {after(begin - 1), after(begin - 1)};
  return {letters_[begin].at, after(end - 1)};
}

}  // namespace stepsim::formats::jobs
