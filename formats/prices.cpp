#include "formats/prices.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "core/words.hpp"
#include "formats/quantity.hpp"

namespace stepsim::formats {
namespace {

constexpr double most_money = 1e15;

constexpr auto currencies = spell("us$", "$", "€", "£", "¥", "₹", "₩", "usd", "eur", "gbp", "jpy",
                                  "cny", "rmb", "inr", "cad", "aud", "chf");
constexpr auto price_keys =
    spell("purchase", "hourly", "per_gpu_hour", "per_kwh", "per_hour_saved");
constexpr std::array price_members{&Prices::purchase, &Prices::hourly, &Prices::per_gpu_hour,
                                   &Prices::per_kwh, &Prices::per_hour_saved};

bool drop_from_either_end(std::string& text, std::string_view word) {
  if (text.starts_with(word)) {
    text.erase(0, word.size());
  } else if (text.ends_with(word)) {
    text.resize(text.size() - word.size());
  } else {
    return false;
  }
  return true;
}

void drop_unit(std::string& text, const Field& field) {
  const std::size_t slash = text.find('/');
  if (slash == std::string::npos) return;
  std::string unit = squashed(text.substr(slash + 1));
  if (field.key.ends_with("gpu_hour")) {
    for (const std::string_view word : {"gpu", "/"}) drop_from_either_end(unit, word);
  }
  const bool is_hourly = field.key.find("hour") != std::string_view::npos;
  const bool suits = field.key.ends_with("kwh")
                         ? unit == "kwh"
                         : is_hourly && (unit == "h" || unit == "hr" || unit == "hour");
  if (!suits) {
    field.refuse(field.node.description() + " is not in this key's unit",
                 "give the amount alone, as in 120 or $0.40");
  }
  text.resize(slash);
}

/// Whether `digits` is in groups of three: "1,200".
bool is_grouped(std::string_view digits, char separator) {
  const std::size_t first = digits.find(separator);
  if (first == 0 || first > 3 || digits.starts_with('0')) return false;
  for (std::size_t at = first; at < digits.size(); ++at) {
    if ((digits[at] == separator) != ((at - first) % 4 == 0)) return false;
  }
  return (digits.size() - first) % 4 == 0;
}

/// Reads "1,200.50" and "1.200,50" alike. A lone comma is decimal unless three digits follow it.
std::optional<double> amount_of(std::string text) {
  const std::size_t last = text.find_last_of(",.");
  if (last == std::string::npos) return parse_number(text);
  const char mark = text[last];
  if (is_grouped(text, mark) && text.find(mark == ',' ? '.' : ',') == std::string::npos &&
      (mark == ',' || text.find(mark) != last)) {
    std::erase(text, mark);
    return parse_number(text);
  }
  std::string whole = text.substr(0, last);
  if (const char other = mark == ',' ? '.' : ','; is_grouped(whole, other))
    std::erase(whole, other);
  return parse_number(whole + '.' + text.substr(last + 1));
}

}  // namespace

double read_price(const Field& field) {
  std::optional<double> amount;
  if (field.node.number()) amount = *field.node.number();
  if (const std::string* typed = field.node.text()) {
    std::string text = lower_case(joined(split(*typed, " \t"), ""));
    drop_unit(text, field);
    const auto* const currency = std::ranges::find_if(
        currencies, [&](std::string_view name) { return drop_from_either_end(text, name); });
    const bool in_euros = currency != currencies.end() && (*currency == "€" || *currency == "eur");
    if (in_euros && text.find(',') == std::string::npos && is_grouped(text, '.')) {
      field.refuse(field.node.description() + " may have a decimal point or a thousands separator",
                   "write it as 1200 or as 1.20");
    }
    const bool thousands = text.ends_with('k');
    if (thousands) text.pop_back();
    amount = amount_of(text);
    if (amount && thousands) *amount *= 1000;
  }
  if (!amount)
    field.refuse(field.node.description() + " is not a price", "write it as 120, $1,200 or 0.30");
  return Field{Node(*amount).at(field.node.place), field.key, {0, most_money}}.number();
}

Prices read_prices(const ScenarioDocument& document) {
  Prices prices;
  for (const auto& [name, value] : document.under("plan")) {
    const std::string key = "plan." + name;
    if (name == "price_per_hour") prices.hourly = read_price({value, key});
    if (name == "price_per_gpu_hour") prices.per_gpu_hour = read_price({value, key});
    if (name == "price_per_kwh") prices.per_kwh = read_price({value, key});
  }
  const std::string all_keys = "the keys here are " + joined(price_keys, ", ");
  if (const Node* section = document.find("prices"))
    Field{*section, "prices"}.refuse("holds keys, not " + section->description(), all_keys);
  for (const auto& [name, value] : document.under("prices")) {
    const std::string key = "prices." + name;
    const Field field{value, key};
    const auto* const known = std::ranges::find(price_keys, name);
    if (known == price_keys.end())
      field.refuse("is not a known key", suggestion(name, price_keys, all_keys));
    prices.*price_members[known - price_keys.begin()] = read_price(field);
  }
  return prices;
}

}  // namespace stepsim::formats
