#include "formats/jobs/sheet.hpp"

#include <algorithm>

#include "core/words.hpp"
#include "formats/field.hpp"
#include "formats/quantity.hpp"

namespace stepsim::formats::jobs {
namespace {

using shell::Span;
using shell::View;
using shell::Word;

void take_value(Entry& entry, View value) {
  for (const shell::Letter& letter : value) entry.value += letter.character;
  if (const shell::Letter* unknown = shell::unknown_in(value)) entry.unknown = *unknown;
}

Span between(Span first, Span last) {
  return first && last && first.begin <= last.begin ? Span{first.begin, last.end} : Span{};
}

/// Where the `=` of a word such as `tokenizer.max_seq_len=2048` is, or zero.
std::size_t key_length(const Word& word) {
  const std::size_t equals = shell::find(word.text, '=');
  if (equals == word.text.size()) return 0;
  const bool is_name =
      std::ranges::all_of(shell::split(View(word.text).first(equals), "."),
                          [](View part) { return shell::name_length(part) == part.size(); });
  return is_name ? equals : 0;
}

/// `--name=value` and `name=value`, whose `=` is at `equals`.
void take_joined_value(Entry& entry, const Word& word, std::size_t equals) {
  const View value = View(word.text).subspan(equals + 1);
  take_value(entry, value);
  entry.first_written = shell::span_of(value);
  const std::uint32_t sign = word.text[equals].at;
  if (sign == word.source.begin + equals) entry.as_passed = {sign + 1, word.source.end};
}

}  // namespace

bool is_one_of(std::string_view name, Names candidates) {
  return std::ranges::find(candidates, name) != candidates.end();
}

bool is_flag(const Word& word) {
  return word.text.size() > 1 && shell::starts_with(word.text, "-") &&
         !shell::is_digit(word.text[1].character) && word.text[1].character != '.';
}

std::string Entry::word() const { return lower_case(trimmed(value)); }
std::optional<double> Entry::number() const { return parse_number(trimmed(value)); }
std::vector<std::string> Entry::items() const { return split(value, ", \t\n[]'\""); }

bool Entry::is_on() const {
  if (const auto amount = number()) return *amount > 0;
  return !is_one_of(word(), {"", "false", "f", "no", "n", "off", "none", "null", "disabled", "[]"});
}

const Entry* Sheet::written(Names names) const {
  const Entry* first = nullptr;
  for (const std::string_view name : names) {
    const auto found = entries.find(name);
    if (found == entries.end() || found->second.form == Form::fallback) sought.emplace(name);
    if (found == entries.end()) continue;
    const Entry& entry = found->second;
    entry.is_read = true;
    const bool is_null = entry.value == "null" || entry.value == "None";
    if (!first && !is_null && entry.form != Form::fallback) first = &entry;
  }
  return first;
}

const Entry* Sheet::find(Names names) const {
  if (const Entry* entry = written(names)) return entry;
  for (const std::string_view name : names) {
    const auto found = entries.find(name);
    if (found != entries.end() && found->second.form == Form::fallback) return &found->second;
  }
  return nullptr;
}

const Entry* Sheet::first_on(Names names) const {
  const Entry* first = nullptr;
  for (const std::string_view name : names) {
    const Entry* const entry = find(name);
    if (!first && entry && entry->is_on()) first = entry;
  }
  return first;
}

std::string Sheet::word(Names names) const {
  const Entry* const entry = find(names);
  return entry ? entry->word() : "";
}

void Sheet::add_defaults(std::string_view defaults) {
  for (const std::string& each : split(defaults, " ")) {
    const std::string name = each.substr(0, each.find('='));
    entries.emplace(name, Entry{name, each.substr(name.size() + 1)});
  }
}

void Sheet::add_variable(const std::string& name, View value) {
  Entry entry{.name = name, .form = Form::variable, .at = value.empty() ? 0 : value.front().at};
  take_value(entry, value);
  entry.first_written = shell::span_of(value);
  entries[name] = std::move(entry);
}

void Sheet::add_flag(const Word& flag, std::span<const Word> values) {
  const std::size_t equals = shell::find(flag.text, '=');
  const std::size_t dashes = shell::starts_with(flag.text, "--") ? 2 : 1;
  Entry entry{.name = plain_key(shell::string_of(View(flag.text).first(equals).subspan(dashes))),
              .form = Form::flag,
              .at = flag.text.front().at};
  const auto span_of = [](const Word& word) {
    return word.source ? word.source : shell::span_of(word.text);
  };
  entry.whole = span_of(flag);
  if (equals < flag.text.size()) {
    take_joined_value(entry, flag, equals);
  } else if (values.empty()) {
    entry.is_bare = true;
    entry.value = "true";
  } else {
    for (const Word& value : values) {
      if (&value != values.data()) entry.value += ',';
      take_value(entry, value.text);
    }
    if (values.size() == 1) entry.first_written = shell::span_of(values.front().text);
    entry.as_passed = between(values.front().source, values.back().source);
    const Span last = span_of(values.back());
    const bool is_one_place =
        flag.source ? static_cast<bool>(entry.as_passed) : last.begin == entry.whole.end + 1;
    entry.whole = is_one_place ? between(entry.whole, last) : Span{};
  }
  if (entry.is_bare && entry.name.starts_with("no_")) {
    Entry opposite = entry;
    opposite.name.erase(0, 3);
    opposite.value = "false";
    opposite.is_read = true;
    entries[opposite.name] = opposite;
  }
  entries[entry.name] = entry;
}

std::vector<Word> Sheet::add_arguments(std::span<const Word> words) {
  std::vector<Word> loose;
  while (!words.empty()) {
    const Word& word = words.front();
    std::size_t count = 0;
    const bool flag = is_flag(word);
    if (flag && !shell::unknown_in(View(word.text).first(shell::find(word.text, '=')))) {
      const auto is_value = [&](const Word& next) {
        return !is_flag(next) &&
               (count == 0 || (key_length(next) == 0 &&
                               !shell::starts_with(next.text, "activation-checkpoint:") &&
                               !shell::unknown_in(next.text)));
      };
      const bool is_joined = shell::find(word.text, '=') < word.text.size();
      while (!is_joined && count + 1 < words.size() && is_value(words[count + 1])) ++count;
      add_flag(word, words.subspan(1, count));
    } else if (const std::size_t equals = key_length(word); !flag && equals > 0) {
      Entry entry{.name = plain_key(shell::string_of(View(word.text).first(equals))),
                  .form = Form::assignment,
                  .at = word.text.front().at,
                  .whole = word.source};
      take_joined_value(entry, word, equals);
      entries[entry.name] = entry;
    } else {
      loose.push_back(word);
    }
    words = words.subspan(count + 1);
  }
  return loose;
}

}  // namespace stepsim::formats::jobs
