#include "formats/shell/tokens.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace stepsim::formats::shell {
namespace {

bool ends_word(char letter) {
  return is_blank(letter) || letter == ';' || letter == '&' || letter == '|' || letter == '<' ||
         letter == '>' || letter == '(' || letter == ')';
}

}  // namespace

void Tokens::refuse(std::string_view expected) const {
  const std::string found =
      rest_.empty() ? "the end" : quote(string_of(rest_.first(find(rest_, '\n'))));
  sources_.refuse((rest_.empty() ? script_.back() : rest_.front()).at,
                  fmt::format("not a valid shell script: {} is expected, not {}", expected, found),
                  "check it with `bash -n`, which runs nothing");
}

View Tokens::advance(std::size_t count) {
  const View taken = rest_.first(count);
  rest_ = rest_.subspan(count);
  return taken;
}

void Tokens::skip_blanks() {
  while (!rest_.empty()) {
    const char letter = rest_.front().character;
    if (letter == ' ' || letter == '\t') {
      advance(1);
    } else if (letter == '#') {
      advance(find(rest_, '\n'));
    } else if (starts_with(rest_, "\\\n")) {
      advance(2);
    } else {
      return;
    }
  }
}

void Tokens::skip_prompt() {
  constexpr std::size_t longest_prompt = 120;
  skip_blanks();
  const std::string line = string_of(rest_.first(std::min(rest_.size(), longest_prompt)));
  if (line.starts_with('!') && name_length(rest_.subspan(1)) > 0) {
    advance(1);
    return;
  }
  const std::size_t start = line.starts_with('(') ? line.find(") ") + 2 : 0;
  const std::size_t end = line.find(
      ' ', line.compare(std::min(start, line.size()), 1, "[") == 0 ? line.find(']', start) : start);
  if (start == 1 || end == std::string::npos || end == start || line.find_first_of("=\"'\n;") < end)
    return;
  const char sign = line[end - 1];
  const bool names_host = line.find('@', start) < end;
  if (((sign == '$' || sign == '%') && end == start + 1) ||
      (names_host && (sign == '$' || sign == '#' || sign == '%')))
    advance(end);
}

bool Tokens::sees(std::string_view sign) {
  skip_blanks();
  return starts_with(rest_, sign);
}
bool Tokens::takes(std::string_view sign) { return sees(sign) && !advance(sign.size()).empty(); }
bool Tokens::sees_word(std::string_view keyword) {
  return sees(keyword) &&
         (rest_.size() == keyword.size() || ends_word(rest_[keyword.size()].character));
}
bool Tokens::takes_word(std::string_view keyword) { return sees_word(keyword) && takes(keyword); }
void Tokens::expect(std::string_view keyword) {
  if (!takes_word(keyword)) refuse(quote(keyword));
}

void Tokens::skip_lines() {
  while (takes("\n")) {
    for (const auto& [document, delimiter] : awaited_) *document = here_document(delimiter);
    awaited_.clear();
  }
}

View Tokens::here_document(const std::string& delimiter) {
  const View start = rest_;
  while (!rest_.empty()) {
    const std::size_t length = start.size() - rest_.size();
    const std::vector<View> words = split(advance(find(rest_, '\n')), " \t");
    if (!rest_.empty()) advance(1);
    if (words.size() == 1 && equals(words.front(), delimiter)) return start.first(length);
  }
  return start;
}

View Tokens::word() {
  skip_blanks();
  std::size_t at = 0;
  while (at < rest_.size()) {
    const char letter = rest_[at].character;
    if ((letter == '<' || letter == '>') && starts_with(rest_.subspan(at + 1), "(")) {
      ++at;  // A process substitution.
    } else if (ends_word(letter) &&
               (letter != '(' || at == 0 || assignment_length(rest_.first(at)) != at)) {
      break;
    }
    at += construct_length(rest_.subspan(at), sources_, depth_);
  }
  return advance(at);
}

bool Tokens::redirection(Command& command) {
  skip_blanks();
  const std::size_t digits = !rest_.empty() && is_digit(rest_.front().character) ? 1 : 0;
  const View after = rest_.subspan(digits);
  if (after.empty() || !ends_word(after.front().character)) return false;
  if (starts_with(after, "<(") || starts_with(after, ">(")) return false;
  for (const std::string_view sign :
       {"<<<", "<<-", "<<", "&>>", "&>", ">>", ">&", "<&", ">|", ">", "<"}) {
    if (!starts_with(after, sign)) continue;
    Redirection found{std::string(sign), digits == 0 || rest_.front().character <= '1'};
    advance(digits + sign.size());
    found.target = word();
    if (found.target.empty()) refuse("a file's name");
    if (sign == "<<" || sign == "<<-") {
      std::string delimiter = string_of(found.target);
      std::erase_if(delimiter,
                    [](char each) { return each == '"' || each == '\'' || each == '\\'; });
      found.document = std::make_shared<View>();
      awaited_.emplace_back(found.document, std::move(delimiter));
    }
    command.redirections.push_back(std::move(found));
    return true;
  }
  return false;
}

View Tokens::bracket() { return advance(construct_length(rest_, sources_, depth_)); }

}  // namespace stepsim::formats::shell
