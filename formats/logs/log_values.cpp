#include "formats/logs/log_values.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace stepsim::formats {
namespace {

constexpr double seconds_a_day = 86400;

bool take(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

std::optional<double> take_plain_number(std::string_view& text) {
  if (text.empty() || !is_digit(text.front())) return std::nullopt;
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || value > 1e18) return std::nullopt;
  text.remove_prefix(end - text.data());
  return value;
}

bool starts_with_thousands(std::string_view text) {
  return text.size() >= 4 && text[0] == ',' && std::ranges::all_of(text.substr(1, 3), is_digit) &&
         (text.size() == 4 || !is_digit(text[4]));
}

std::optional<double> take_unit(std::string_view& text) {
  if (take(text, " days,") || take(text, " day,") || take(text, "d")) return seconds_a_day;
  if (take(text, "h")) return 3600;
  if (take(text, "m")) return 60;
  return std::nullopt;
}

}  // namespace

std::optional<double> take_number(std::string_view& text) {
  std::optional<double> value = take_plain_number(text);
  if (!value) return value;
  while (starts_with_thousands(text) && *value < 1e15) {
    text.remove_prefix(1);
    *value = 1000 * *value + take_plain_number(text).value_or(0);
  }
  if (take(text, "k")) return *value * 1e3;
  return take(text, "M") ? *value * 1e6 : value;
}

std::optional<double> take_duration(std::string_view& text) {
  std::optional<double> sum;
  while (std::optional<double> part = take_plain_number(text)) {
    for (int fields = 1; fields < 3 && take(text, ":"); ++fields)
      *part = 60 * *part + take_plain_number(text).value_or(0);
    const std::optional<double> unit = take_unit(text);
    sum = sum.value_or(0) + *part * unit.value_or(1);
    if (!unit) break;
    take(text, " ");
  }
  return sum;
}

std::string_view value_of(std::string_view line, std::string_view key) {
  for (std::size_t at = line.find(key); at != std::string_view::npos; at = line.find(key, at + 1)) {
    const bool is_tail =
        at > 0 && (std::isalnum(static_cast<unsigned char>(line[at - 1])) || line[at - 1] == '_');
    const std::size_t end = at + key.size();
    const std::size_t start = line.find_first_not_of("'\":= ", end);
    if (!is_tail && start != end && start != std::string_view::npos) return line.substr(start);
  }
  return {};
}

}  // namespace stepsim::formats
