#include <fmt/format.h>

#include "formats/shell/syntax.hpp"
#include "formats/tree_builder.hpp"

namespace stepsim::formats::shell {

void check_depth(int depth, View where, const Sources& sources) {
  if (depth <= deepest_input) return;
  sources.refuse(where.empty() ? 1 : where.front().at,
                 fmt::format("the script is nested over {} levels deep", deepest_input),
                 "does a function or a file call itself?");
}

std::size_t construct_length(View rest, const Sources& sources, int depth) {
  const char first = rest.front().character;
  if (first == '\\') return std::min<std::size_t>(2, rest.size());
  const char second = rest.size() > 1 ? rest[1].character : '\0';
  const bool dollar = first == '$' && (second == '(' || second == '{' || second == '\'');
  const char opening = dollar ? second : first;
  if (!dollar && first != '\'' && first != '"' && first != '`' && first != '(') return 1;

  check_depth(depth + 1, rest, sources);
  const char closing = opening == '(' ? ')' : opening == '{' ? '}' : opening;
  for (std::size_t at = dollar ? 2 : 1; at < rest.size();) {
    const char letter = rest[at].character;
    if (letter == closing) return at + 1;
    bool nests = letter == '\\' && first != '\'';
    if (opening != '\'' && opening != '`') {
      const bool literal_apostrophe = opening == '"' && starts_with(rest.subspan(at), "$'");
      nests = nests || (letter == '$' && !literal_apostrophe) || letter == '`';
      if (opening != '"') nests = nests || letter == '"' || letter == '\'';
      if (opening == '(') nests = nests || letter == '(';
    }
    if (opening == '(' && letter == '#' && is_blank(rest[at - 1].character)) {
      at = find(rest, '\n', at);
    } else {
      at += nests ? construct_length(rest.subspan(at), sources, depth + 1) : 1;
    }
  }
  sources.refuse(rest.front().at, fmt::format("the {} that opens here is never closed", opening),
                 fmt::format("add the {}; is the script complete?", closing));
}

std::vector<View> array_words(View inside, const Sources& sources) {
  std::vector<View> words;
  for (std::size_t at = 0; at < inside.size();) {
    const std::size_t start = at;
    if (inside[at].character == '#') {
      at = find(inside, '\n', at);
    } else if (is_blank(inside[at].character)) {
      ++at;
    } else if (starts_with(inside.subspan(at), "\\\n")) {
      at += 2;
    } else {
      while (at < inside.size() && !is_blank(inside[at].character))
        at += construct_length(inside.subspan(at), sources);
      words.push_back(inside.subspan(start, at - start));
    }
  }
  return words;
}

std::size_t assignment_length(View word) {
  std::size_t at = name_length(word);
  if (at == 0) return 0;
  if (starts_with(word.subspan(at), "[")) at = std::min(find(word, ']', at) + 1, word.size());
  if (starts_with(word.subspan(at), "+=")) return at + 2;
  return starts_with(word.subspan(at), "=") ? at + 1 : 0;
}

}  // namespace stepsim::formats::shell
