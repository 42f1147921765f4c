#include "formats/shell/text.hpp"

#include <algorithm>
#include <charconv>
#include <limits>

#include "core/words.hpp"

namespace stepsim::formats::shell {

Text text_of(std::string_view characters) {
  Text text(characters.size());
  for (std::size_t index = 0; index < text.size(); ++index)
    text[index].character = characters[index];
  return text;
}

Text unknown_text(Span where) {
  return computed_at({Letter{.character = '?', .unknown = true}}, where);
}

std::string string_of(View view) {
  std::string characters;
  for (const Letter& letter : view) {
    if (!letter.unset) characters += letter.character;
  }
  return characters;
}

const Letter* unknown_in(View view) {
  for (const Letter& letter : view) {
    if (letter.unknown) return &letter;
  }
  return nullptr;
}

bool is_empty(View view) {
  return std::ranges::all_of(view, [](const Letter& letter) { return letter.unset; });
}

Span extent_of(View view) {
  if (view.empty() || view.back().at < view.front().at) return {};
  return {view.front().at, view.back().at + view.back().length};
}

Span span_of(View view) {
  for (std::size_t index = 0; index < view.size(); ++index) {
    if (view[index].length == 0) return {};
    if (index == 0) continue;
    const Letter& before = view[index - 1];
    const bool same_computation = view[index].at == before.at && before.length > 1;
    if (!same_computation && view[index].at != before.at + before.length) return {};
  }
  return extent_of(view);
}

Text computed_at(Text text, Span where) {
  const std::uint32_t length = where.end - where.begin;
  for (Letter& letter : text) {
    if (letter.at != 0) continue;
    letter.at = where.begin;
    letter.length = length <= std::numeric_limits<std::uint16_t>::max() ? length : 0;
  }
  return text;
}

void append(Text& text, View more) { text.insert(text.end(), more.begin(), more.end()); }

bool starts_with(View view, std::string_view prefix) {
  if (view.size() < prefix.size()) return false;
  for (std::size_t index = 0; index < prefix.size(); ++index) {
    if (view[index].character != prefix[index]) return false;
  }
  return true;
}

bool equals(View view, std::string_view characters) {
  return view.size() == characters.size() && starts_with(view, characters);
}

std::size_t find(View view, char character, std::size_t from) {
  while (from < view.size() && view[from].character != character) ++from;
  return std::min(from, view.size());
}

std::size_t name_length(View view) {
  std::size_t length = 0;
  for (const Letter& letter : view) {
    const char lower = static_cast<char>(letter.character | ' ');
    const bool alphabetic = (lower >= 'a' && lower <= 'z') || letter.character == '_';
    if (!alphabetic && (length == 0 || !is_digit(letter.character))) break;
    ++length;
  }
  return length;
}

std::vector<View> split(View view, std::string_view separators) {
  std::vector<View> pieces;
  std::size_t start = 0;
  for (std::size_t end = 0; end <= view.size(); ++end) {
    if (end < view.size() && separators.find(view[end].character) == separators.npos) continue;
    if (end > start) pieces.push_back(view.subspan(start, end - start));
    start = end + 1;
  }
  return pieces;
}

std::optional<long long> integer_of(std::string_view digits) {
  digits = trimmed(digits);
  if (digits.empty()) return std::nullopt;
  long long value = 0;
  const char* const end = digits.data() + digits.size();
  const auto [stop, failure] = std::from_chars(digits.data(), end, value);
  return stop == end && failure == std::errc{} ? std::optional(value) : std::nullopt;
}

std::string base_name(std::string_view path) {
  return std::string(path.substr(path.rfind('/') + 1));
}

}  // namespace stepsim::formats::shell
