#include <algorithm>
#include <cctype>

#include "formats/shell/shell.hpp"

namespace stepsim::formats::shell {
namespace {

constexpr long long longest_array = 100'000;

Text unset_text() {
  Text text = unknown_text();
  text.front().unset = true;
  return text;
}

/// Where a `${text:from:count}` of something `size` long begins and ends.
std::optional<std::pair<std::size_t, std::size_t>> slice(long long size, const Text& from,
                                                         const std::optional<Text>& count) {
  const auto offset = integer_of(string_of(from));
  const auto length = count ? integer_of(string_of(*count)) : size;
  if (!offset || !length) return std::nullopt;
  const long long begin = *offset < 0 ? std::max(size + *offset, 0LL) : std::min(*offset, size);
  const long long end = *length < 0 ? size + *length : begin + std::min(*length, size);
  return std::pair(begin, std::clamp(end, begin, size));
}

}  // namespace

std::optional<Shell::Items> Shell::value_of(const std::string& name) {
  const Items& arguments = state_.arguments;
  std::optional<Items> items;
  if (name == "@" || name == "*") {
    items.emplace(arguments.begin() + 1, arguments.end());
  } else if (name == "#") {
    items = {text_of(std::to_string(arguments.size() - 1))};
  } else if (const auto position = integer_of(name)) {
    if (*position < std::ssize(arguments)) items = {arguments[*position]};
  } else if (const auto found = state_.variables.find(name);
             found != state_.variables.end() && found->second.items) {
    items = *found->second.items;
  } else if (name == "PWD") {
    items = {text_of(state_.folder)};
  } else if (name == "?" || name == "$" || name == "!" || name == "RANDOM" || name == "HOSTNAME") {
    items = {unknown_text()};
  }
  if (items) {
    for (const Text& item : *items) spend(1 + item.size());
  }
  return items;
}

std::optional<std::size_t> Shell::index_of(Variable& array, View subscript) {
  if (array.associative) {
    const Text key = expand(subscript);
    if (unknown_in(key)) return std::nullopt;
    spend(array.keys.size());
    const std::size_t index = std::ranges::find(array.keys, string_of(key)) - array.keys.begin();
    if (index == array.keys.size()) array.keys.push_back(string_of(key));
    return index;
  }
  auto index = integer_of(string_of(calculate(subscript)));
  if (index && *index < 0 && array.items) *index += std::ssize(*array.items);
  if (!index || *index < 0 || *index > longest_array) return std::nullopt;
  return *index;
}

/// `${...}`. With `is_list`, each item is an argument of its own.
Shell::Items Shell::parameter(View inside, Span where, bool& is_list) {
  const bool counts = inside.size() > 1 && starts_with(inside, "#");
  const bool indirect = inside.size() > 1 && starts_with(inside, "!");
  if (counts || indirect) inside = inside.subspan(1);
  if (inside.empty()) return {unknown_text()};
  std::size_t length = name_length(inside);
  if (length == 0) {
    while (length < inside.size() && is_digit(inside[length].character)) ++length;
  }
  length = std::max<std::size_t>(length, 1);
  const std::string name = string_of(inside.first(length));
  View operation = inside.subspan(length);

  std::optional<Items> items = value_of(name);
  bool is_whole = name == "@" || name == "*";
  is_list = name == "@";
  std::optional<std::size_t> index = 0;
  if (starts_with(operation, "[")) {
    const std::size_t close = find(operation, ']');
    const View subscript = operation.subspan(1, close - 1);
    operation = operation.subspan(std::min(close + 1, operation.size()));
    is_list = equals(subscript, "@");
    is_whole = is_list || equals(subscript, "*");
    Variable array = state_.variables[name];
    for (const std::string& key : array.keys) spend(1 + key.size());
    if (!is_whole) index = index_of(array, subscript);
    if (is_whole && indirect && items) {
      for (std::size_t each = 0; each < items->size(); ++each)
        (*items)[each] =
            text_of(each < array.keys.size() ? array.keys[each] : std::to_string(each));
    }
  }
  if (!index) return {unknown_text()};
  if (!is_whole && items)
    items = *index < items->size() ? std::optional(Items{(*items)[*index]}) : std::nullopt;
  if (!is_whole && indirect && items) {
    const Text target = items->front();
    items = name_length(target) > 0 ? value_of(string_of(target)) : std::nullopt;
    if (items) items->resize(1);
  }
  if (is_whole && !items) items.emplace();

  if (counts) {
    if (items && items->size() == 1 && unknown_in(items->front()) && !is_empty(items->front()))
      return {{*unknown_in(items->front())}};
    const std::size_t count = !items     ? 0
                              : is_whole ? items->size()
                                         : string_of(items->front()).size();
    return {text_of(std::to_string(count))};
  }

  const bool colon = starts_with(operation, ":");
  const char sign = operation.size() > (colon ? 1U : 0U) ? operation[colon ? 1 : 0].character : ' ';
  if (sign == '-' || sign == '=' || sign == '+') {
    const bool absent = !items || items->empty() || (colon && is_empty(items->front()));
    if (absent == (sign == '+')) return absent ? Items{} : *items;
    Text other = expand(operation.subspan(colon ? 2 : 1));
    if (sign == '=') set(name, other);
    return {std::move(other)};
  }
  if (!items) return {computed_at(unset_text(), where)};
  if (operation.empty() || sign == '?') return *items;
  if (!colon) {
    for (Text& item : *items) item = transformed(item, operation);
    return *items;
  }

  const std::size_t second = find(operation, ':', 1);
  const Text from = calculate(operation.subspan(1, second - 1));
  std::optional<Text> count;
  if (second < operation.size()) count = calculate(operation.subspan(second + 1));
  if (name == "@") items->insert(items->begin(), state_.arguments.front());
  if (!is_whole && unknown_in(items->front())) return *items;
  const auto ends = slice(is_whole ? std::ssize(*items) : std::ssize(items->front()), from, count);
  if (!ends) return {unknown_text()};
  if (is_whole) return {items->begin() + ends->first, items->begin() + ends->second};
  return {Text(items->front().begin() + ends->first, items->front().begin() + ends->second)};
}

/// `#`, `%`, `/`, `^` and `,`, each also doubled.
Text Shell::transformed(const Text& value, View operation) {
  if (unknown_in(value)) return value;
  const char sign = operation.front().character;
  const bool doubled = operation.size() > 1 && operation[1].character == sign;
  operation = operation.subspan(doubled ? 2 : 1);
  if (sign == '^' || sign == ',') {
    Text changed = value;
    for (Letter& letter : std::span(changed).first(doubled || value.empty() ? value.size() : 1)) {
      const auto code = static_cast<unsigned char>(letter.character);
      letter.character = static_cast<char>(sign == '^' ? std::toupper(code) : std::tolower(code));
    }
    return changed;
  }
  if (sign != '#' && sign != '%' && sign != '/') return unknown_text();

  std::size_t end = 0;
  while (end < operation.size() && (sign != '/' || operation[end].character != '/'))
    end += operation[end].character == '\\' && end + 1 < operation.size() ? 2 : 1;
  const Text pattern = expand(operation.first(end));
  const std::string characters = string_of(value);
  const auto is_match = [&](std::size_t from, std::size_t count) {
    spend(1 + (count + pattern.size()) / 8);
    return matches(pattern, characters.substr(from, count));
  };
  const std::size_t size = value.size();
  if (sign != '/') {
    for (std::size_t step = 0; step <= size; ++step) {
      const std::size_t count = doubled ? size - step : step;
      if (!is_match(sign == '#' ? 0 : size - count, count)) continue;
      return copy_of(sign == '#' ? View(value).subspan(count) : View(value).first(size - count));
    }
    return value;
  }

  const Text replacement = expand(operation.subspan(std::min(end + 1, operation.size())));
  const bool is_plain = string_of(pattern).find_first_of("*[") == std::string::npos;
  Text changed;
  bool replaces = true;
  for (std::size_t at = 0; at < size;) {
    std::size_t count = !replaces ? 0 : is_plain ? std::min(pattern.size(), size - at) : size - at;
    while (count > 0 && !is_match(at, count)) --count;
    spend(count > 0 ? replacement.size() : 1);
    append(changed, count > 0 ? View(replacement) : View(value).subspan(at, 1));
    replaces = replaces && (count == 0 || doubled);
    at += std::max<std::size_t>(count, 1);
  }
  return changed;
}

}  // namespace stepsim::formats::shell
