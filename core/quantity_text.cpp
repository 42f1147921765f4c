#include "core/quantity_text.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <span>
#include <string_view>

namespace stepsim {
namespace {

struct Unit {
  std::string_view name;
  double size = 1;
};
using Units = std::span<const Unit>;  // Smallest first.

constexpr auto times = std::to_array<Unit>({{"us", 1e-6}, {"ms", 1e-3}, {"s", 1}});
constexpr auto long_times = std::to_array<Unit>({{"min", 60}, {"h", 3600}});
constexpr auto binary_sizes = std::to_array<Unit>(
    {{"B", 1}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}});
constexpr auto decimal_sizes =
    std::to_array<Unit>({{"B", 1}, {"kB", 1e3}, {"MB", 1e6}, {"GB", 1e9}, {"TB", 1e12}});
constexpr auto byte_rates =
    std::to_array<Unit>({{"B/s", 1}, {"kB/s", 1e3}, {"MB/s", 1e6}, {"GB/s", 1e9}});
constexpr auto bit_rates =
    std::to_array<Unit>({{"bit/s", 1}, {"kbit/s", 1e3}, {"Mbit/s", 1e6}, {"Gbit/s", 1e9}});
constexpr auto flop_rates = std::to_array<Unit>({{"GFLOP/s", 1e9}, {"TFLOP/s", 1e12}});
constexpr auto large_counts =
    std::to_array<Unit>({{"million", 1e6}, {"billion", 1e9}, {"trillion", 1e12}});

/// The largest unit of which `value`, rounded to three digits, is at least one.
Unit unit_for(double value, Units units) {
  Unit chosen = *units.begin();
  for (const Unit& unit : units) {
    if (std::abs(value) >= 0.9995 * unit.size) chosen = unit;
  }
  return chosen;
}

std::string rounded(double value, Units units) {
  const Unit unit = unit_for(value, units);
  return fmt::format("{} {}", number_text(value / unit.size), unit.name);
}

std::string exact(double value, Units units) {
  std::string shortest;
  for (const Unit& unit : units) {
    const std::string text = fmt::format("{:.15g}{}", value / unit.size, unit.name);
    if (shortest.empty() || (value >= unit.size && text.size() <= shortest.size())) shortest = text;
  }
  return shortest;
}

}  // namespace

std::string number_text(double number) {
  const double size = std::abs(number);
  if (!std::isfinite(number) || size >= 1e15) return fmt::format("{:.3g}", number);
  if (size >= 99.95 || number == std::round(number)) {
    std::string digits = fmt::format("{:.0f}", size);
    for (auto end = std::ssize(digits) - 3; end > 0; end -= 3)
      digits.insert(digits.begin() + end, ',');
    return number < 0 ? "-" + digits : digits;
  }
  return fmt::format("{:#.3g}", number);
}

std::string count_text(double count) {
  return count < 1e6 ? number_text(count) : rounded(count, large_counts);
}

std::string text_of(Seconds time) {
  constexpr double day = 86400;
  if (time.value() == 0) return "0 s";
  if (time.value() >= 3 * day) return number_text(time.value() / day) + " days";
  return rounded(time.value(), time.value() < 600 ? Units(times) : Units(long_times));
}

std::string text_of(Bytes size) { return rounded(size.value(), binary_sizes); }
std::string text_of(BytesPerSecond rate) { return rounded(rate.value(), byte_rates); }
std::string text_of(FlopsPerSecond rate) { return rounded(rate.value(), flop_rates); }
std::string text_of(Watts power) { return number_text(power.value()) + " W"; }
std::string bits_text(BytesPerSecond rate) { return rounded(8 * rate.value(), bit_rates); }

std::string exact_text(Seconds time) {
  return time.value() == 0 ? "0s" : exact(time.value(), times);
}

std::string exact_text(Bytes size) {
  const std::string binary = exact(size.value(), binary_sizes);
  const std::string decimal = exact(size.value(), decimal_sizes);
  return binary.size() <= decimal.size() ? binary : decimal;
}

std::string exact_text(BytesPerSecond rate) { return exact(rate.value(), byte_rates); }
std::string exact_text(FlopsPerSecond rate) { return exact(rate.value(), flop_rates); }
std::string exact_text(Watts power) { return fmt::format("{:.15g}W", power.value()); }
std::string exact_bits_text(BytesPerSecond rate) { return exact(8 * rate.value(), bit_rates); }

}  // namespace stepsim
