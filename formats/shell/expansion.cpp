#include <algorithm>

#include "formats/shell/shell.hpp"

namespace stepsim::formats::shell {
namespace {

/// `{1..4}` and `{a,b}`, once in a word that has no quotes or `$`. Empty where there is none.
std::vector<Text> brace_expansion(View word) {
  const std::size_t open = find(word, '{');
  const std::size_t close = find(word, '}', open);
  if (close == word.size() || string_of(word).find_first_of("$'\"\\`") != std::string::npos)
    return {};
  const View inside = word.subspan(open + 1, close - open - 1);

  constexpr long long most = 1024;
  std::vector<Text> middles;
  const std::vector<View> ends = split(inside, ".");
  const auto low = ends.size() == 2 ? integer_of(string_of(ends[0])) : std::nullopt;
  const auto high = low ? integer_of(string_of(ends[1])) : std::nullopt;
  if (word.size() > most) return {};
  if (high && *low >= 0 && *high >= *low) {
    for (long long step = 0; step <= std::min(*high - *low, most); ++step)
      middles.push_back(computed_at(text_of(std::to_string(*low + step)), extent_of(word)));
  } else if (find(inside, ',') < inside.size()) {
    for (const View piece : split(inside, ",")) middles.push_back(copy_of(piece));
  }
  for (Text& middle : middles) {
    middle.insert(middle.begin(), word.begin(), word.begin() + open);
    append(middle, word.subspan(close + 1));
  }
  return middles;
}

/// The inside of backquotes, where a backslash hides only itself, `$` and a backquote.
Text unescaped(View inside) {
  Text script;
  for (std::size_t at = 0; at < inside.size(); ++at) {
    const View rest = inside.subspan(at);
    if (starts_with(rest, "\\\\") || starts_with(rest, "\\$") || starts_with(rest, "\\`")) ++at;
    script.push_back(inside[at]);
  }
  return script;
}

}  // namespace

/// The arguments that one word grows into.
struct Shell::Fields {
  bool splits = false;
  std::vector<Text> done;
  Text open;
  bool is_open = false;  ///< Also while it is empty, as after "".

  void add(View letters, bool quoted) {
    for (Letter letter : letters) {
      letter.quoted = quoted;
      open.push_back(letter);
    }
    is_open = is_open || quoted || !letters.empty();
  }

  void close() {
    if (is_open) done.push_back(std::move(open));
    open.clear();
    is_open = false;
  }

  void add_expanded(View letters, bool quoted) {
    if (quoted || !splits) return add(letters, quoted);
    for (const Letter& letter : letters) {
      if (is_blank(letter.character)) {
        close();
      } else {
        add({&letter, 1}, false);
      }
    }
  }
};

std::vector<Word> Shell::expand_words(std::span<const View> words) {
  std::vector<Word> expanded;
  for (const View word : words) {
    Fields fields{.splits = true, .done = brace_expansion(word)};
    for (const Text& field : fields.done) spend(1 + field.size());
    if (fields.done.empty()) expand_into(fields, word, Quoting::word);
    fields.close();
    const Span source = fields.done.size() == 1 ? span_of(word) : Span{};
    for (Text& field : fields.done) expanded.push_back({std::move(field), source});
  }
  return expanded;
}

Text Shell::expand(View word, Quoting quoting) {
  Fields fields;
  expand_into(fields, word, quoting);
  return std::move(fields.open);
}

void Shell::expand_into(Fields& fields, View word, Quoting quoting) {
  const Level level(*this, {});
  spend(word.size());
  const bool quoted = quoting != Quoting::word;
  while (!word.empty()) {
    const char letter = word.front().character;
    std::size_t length = 1;
    if (letter == '$') {
      length = expand_dollar(fields, word, quoted);
    } else if (letter == '\\' && word.size() > 1) {
      length = 2;
      const char next = word[1].character;
      const bool escapes = !quoted || next == '$' || next == '`' || next == '\\' ||
                           (next == '"' && quoting == Quoting::string);
      if (next != '\n') fields.add(escapes ? word.subspan(1, 1) : word.first(2), true);
    } else if (letter == '`' || (!quoted && (letter == '\'' || letter == '"'))) {
      length = construct_length(word, sources_);
      const View inside = word.subspan(1, length - 2);
      if (letter == '`') {
        fields.add_expanded(substitution(unescaped(inside), extent_of(word.first(length))), quoted);
      } else if (letter == '\'' || inside.empty()) {
        fields.add(inside, true);
      } else {
        expand_into(fields, inside, Quoting::string);
      }
    } else {
      fields.add(word.first(1), quoted);
    }
    word = word.subspan(length);
  }
}

/// Gives the length of what it has expanded.
std::size_t Shell::expand_dollar(Fields& fields, View rest, bool quoted) {
  const char next = rest.size() > 1 ? rest[1].character : ' ';
  const bool is_special =
      is_digit(next) || std::string_view("@*#?$!").find(next) != std::string_view::npos;
  const bool is_bracket = next == '(' || next == '{' || (next == '\'' && !quoted);
  std::size_t length = 1 + (is_special ? 1 : name_length(rest.subspan(1)));
  if (is_bracket) length = construct_length(rest, sources_);
  if (next == '[') length = std::min(find(rest, ']') + 1, rest.size());
  if (length == 1 || (next == '[' && length < 3)) {
    fields.add(rest.first(1), quoted);
    return 1;
  }

  const Span where = extent_of(rest.first(length));
  const View inside =
      is_bracket || next == '[' ? rest.subspan(2, length - 3) : rest.subspan(1, length - 1);
  if (next == '\'') {
    fields.add(inside, true);
  } else if (next == '[' ||
             (next == '(' && starts_with(inside, "(") && inside.back().character == ')')) {
    fields.add(computed_at(calculate(inside), where), quoted);
  } else if (next == '(') {
    fields.add_expanded(substitution(copy_of(inside), where), quoted);
  } else {
    bool is_list = false;
    const Items items = parameter(inside, where, is_list);
    if (items.empty() && !is_list) fields.add({}, quoted);
    for (std::size_t index = 0; index < items.size(); ++index) {
      spend(1 + items[index].size());
      if (index > 0 && is_list && fields.splits) {
        fields.close();
      } else if (index > 0) {
        fields.add_expanded(text_of(" "), quoted);
      }
      fields.add_expanded(computed_at(items[index], where), quoted);
    }
  }
  return length;
}

Text Shell::substitution(Text script, Span where) {
  Text printed = output_of([&] { in_subshell([&] { return run_text(std::move(script)); }); });
  while (!printed.empty() && printed.back().character == '\n') printed.pop_back();
  return computed_at(std::move(printed), where);
}

}  // namespace stepsim::formats::shell
