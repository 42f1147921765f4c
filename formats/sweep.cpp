#include "formats/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <variant>

#include "core/error.hpp"
#include "core/keys.hpp"
#include "core/words.hpp"
#include "formats/changes.hpp"
#include "formats/quantity.hpp"
#include "formats/settings.hpp"

namespace stepsim::formats {
namespace {

constexpr std::size_t most_points = 100;
constexpr double most_even_steps = 8;
constexpr std::array sold_gigabits{0.01, 0.1,  1.0,  2.5,  5.0,  10.0,
                                   25.0, 50.0, 100., 200., 400., 800.};

struct Scaled {
  Scale scale = Scale::choice;
  double value = 0;
};

Scaled scaled(const auto&) { return {}; }
Scaled scaled(int count) { return {Scale::count, static_cast<double>(count)}; }
Scaled scaled(double number) { return {Scale::number, number}; }
Scaled scaled(Seconds time) { return {Scale::time, time.value()}; }
Scaled scaled(Bytes size) { return {Scale::size, size.value()}; }
Scaled scaled(BytesPerSecond rate) { return {Scale::byte_rate, rate.value()}; }
Scaled scaled(Watts power) { return {Scale::power, power.value()}; }

/// States `name` in `scenario` as the key's own reader does, and tells what it read.
Scaled read_into(Scenario& scenario, const std::string& name, const std::string& text,
                 const std::string& origin) {
  const Node value = parse_change(fmt::format("{}={}", name, text), origin).value;
  const std::vector<Key> keys = keys_of(scenario);
  const auto key = std::ranges::find(keys, name, &Key::name);
  if (value.is_null()) return {};
  if (key != keys.end()) read_setting(*key, value);
  if (key == keys.end() || name == "training.checkpointing") {  // A model's own key, or a share.
    if (!value.number() || name == "model") return {};
    const bool whole = name.starts_with("model.") && std::floor(*value.number()) == *value.number();
    return {whole ? Scale::count : Scale::number, *value.number()};
  }
  Scaled reading = std::visit([](const auto* held) { return scaled(**held); }, key->setting);
  if (reading.scale == Scale::byte_rate && name.starts_with("cluster.network."))
    reading.scale = Scale::bit_rate;
  return reading;
}

/// Splits at commas that are outside brackets.
std::vector<std::string> items_of(std::string_view list) {
  std::vector<std::string> items(1);
  int depth = 0;
  for (const char letter : list) {
    if (letter == '[' || letter == '{') ++depth;
    if (letter == ']' || letter == '}') --depth;
    if (letter == ',' && depth == 0) {
      items.emplace_back();
    } else {
      items.back() += letter;
    }
  }
  for (std::string& item : items) item = std::string(trimmed(item));
  std::erase(items, "");
  return items;
}

/// In "1..400Gbit/s" and "1,10,25Gbit/s" the last unit is that of all.
void share_unit(std::vector<std::string>& items, const std::string& name) {
  Scenario scenario;
  const std::vector<Key> keys = keys_of(scenario);
  const auto key = std::ranges::find(keys, name, &Key::name);
  if (key == keys.end()) return;
  const auto scale_of = []<class T>(const Setting<T>*) { return scaled(T{}).scale; };
  const std::size_t unit = items.back().find_first_not_of("0123456789._ ");
  if (std::visit(scale_of, key->setting) < Scale::time || unit == std::string::npos) return;
  for (std::string& item : items) {
    if (parse_number(item)) item += items.back().substr(unit);
  }
}

/// 1, 2 and 5 times the powers of ten around a range.
std::vector<double> round_numbers(double low, double high) {
  std::vector<double> numbers;
  for (int power = std::floor(std::log10(low)); std::pow(10.0, power) <= high; ++power) {
    for (const double digit : {1, 2, 5}) numbers.push_back(digit * std::pow(10.0, power));
  }
  return numbers;
}

/// Round values from about `low` to about `high`.
std::vector<double> usual_values(Scale scale, double low, double high) {
  std::vector<double> values;
  const bool few_counts = scale == Scale::count && high - low <= most_even_steps;
  const bool doubles = scale == Scale::count || scale == Scale::size;
  if (scale == Scale::bit_rate && high > 4 * low) {
    for (const double gigabits : sold_gigabits) values.push_back(gigabits * 1e9 / 8);
  } else if (doubles && !few_counts && high >= 4 * low) {
    const double start = low > 0 ? low : std::max(1.0, std::exp2(std::floor(std::log2(high)) - 8));
    for (int power = 0; std::ldexp(start, power) < high; ++power)
      values.push_back(std::ldexp(start, power));
  } else if (low > 0 && !doubles && high > 5 * low) {
    values = round_numbers(low, high);
  } else {
    const double unit = scale == Scale::size && high - low >= gib.value() ? gib.value()
                        : scale == Scale::bit_rate                        ? 1.0 / 8
                                                                          : 1;
    const double least = (high - low) / unit / most_even_steps;
    const std::vector<double> steps = round_numbers(least, 10 * least);
    const double step =
        std::max(unit * *std::ranges::lower_bound(steps, least), doubles ? 1.0 : 0.0);
    for (int index = 0; index <= most_even_steps; ++index)
      values.push_back((std::ceil(low / step) + index) * step);
  }
  return values;
}

void fill_range(Sweep& sweep, double low, double high) {
  if (high > low) sweep.values = usual_values(sweep.scale, low, high);
  const double margin = 1e-9 * high;
  std::erase_if(sweep.values,
                [&](double value) { return value <= low + margin || value >= high - margin; });
  sweep.values.insert(sweep.values.begin(), low);
  if (high > low) sweep.values.push_back(high);
  for (const double value : sweep.values) sweep.points.push_back(typed_text(sweep.scale, value));
}

/// Through the lanes at the first generation, then through the generations.
std::vector<std::string> slots_between(PcieSlot from, PcieSlot to) {
  std::vector<std::string> slots;
  for (PcieSlot slot = from;;) {
    slots.push_back(fmt::format("{}.0x{}", slot.generation, slot.lanes));
    if (slot == to) return slots;
    if (slot.lanes != to.lanes) {
      slot.lanes = slot.lanes < to.lanes ? slot.lanes * 2 : slot.lanes / 2;
    } else {
      slot.generation += slot.generation < to.generation ? 1 : -1;
    }
  }
}

void read_range(Sweep& sweep, std::vector<std::string> ends, const std::string& origin) {
  share_unit(ends, sweep.key);
  Scenario first;
  Scenario last;
  const Scaled from = read_into(first, sweep.key, ends.front(), origin);
  const Scaled to = read_into(last, sweep.key, ends.back(), origin);
  if (first.cluster.pcie.stated() && last.cluster.pcie.stated()) {
    sweep.points = slots_between(first.cluster.pcie->front(), last.cluster.pcie->front());
    return;
  }
  if (from.scale == Scale::choice || to.scale == Scale::choice) {
    throw InputError(sweep.key, "has no values in between",
                     fmt::format("list them, as in {}={}", sweep.key, joined(ends, ",")), origin);
  }
  sweep.scale = std::max(from.scale, to.scale);
  fill_range(sweep, std::min(from.value, to.value), std::max(from.value, to.value));
}

void read_list(Sweep& sweep, std::string_view list, const std::string& origin) {
  sweep.points = items_of(list);
  if (sweep.points.size() == 1 && list.starts_with('[') && list.ends_with(']'))
    sweep.points = items_of(list.substr(1, list.size() - 2));
  if (sweep.points.empty() || sweep.points.size() > most_points) return;
  share_unit(sweep.points, sweep.key);
  for (const std::string& point : sweep.points) {
    Scenario scenario;
    const Scaled reading = read_into(scenario, sweep.key, point, origin);
    if (reading.scale != Scale::choice) sweep.values.push_back(reading.value);
    sweep.scale = std::max(sweep.scale, reading.scale);
  }
  if (sweep.values.size() == sweep.points.size()) return;
  sweep.scale = Scale::choice;
  sweep.values.clear();
}

}  // namespace

Sweep parse_sweep(std::string_view text, const std::string& origin) {
  const std::string fix = "write it as in network.speed=1Gbit/s..400Gbit/s or gpus=1,2,4,8";
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos || trimmed(text.substr(0, equals)).empty())
    throw InputError("", quote(text) + " is not KEY=VALUES", fix, origin);
  Sweep sweep{.key = full_key(trimmed(text.substr(0, equals)))};

  const std::string_view values = trimmed(text.substr(equals + 1));
  const std::size_t dots = values.find("..");
  if (dots != std::string_view::npos && values.find(',') == std::string_view::npos) {
    const std::string_view rest = values.substr(dots + (values.substr(dots, 3) == "..." ? 3 : 2));
    if (dots == 0 || rest.empty()) throw InputError(sweep.key, "needs both ends", fix, origin);
    read_range(sweep, {std::string(trimmed(values.substr(0, dots))), std::string(trimmed(rest))},
               origin);
  } else {
    read_list(sweep, values, origin);
  }
  if (sweep.points.empty()) throw InputError(sweep.key, "has no values", fix, origin);
  if (sweep.points.size() > most_points) {
    throw InputError(sweep.key, fmt::format("has more than {} values", most_points),
                     "give a narrower range or a shorter list", origin);
  }
  return sweep;
}

}  // namespace stepsim::formats
