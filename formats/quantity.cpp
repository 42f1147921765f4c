#include "formats/quantity.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <string>
#include <utility>

#include "core/quantity_text.hpp"
#include "core/words.hpp"

namespace stepsim::formats {
namespace {

bool among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

/// "12.5 GB/s" taken apart.
struct Written {
  double number = 0;
  std::string digits;  ///< "12.5"
  std::string unit;    ///< "GB/s"
  std::string prefix;  ///< "G"
  double scale = 1;    ///< 1e9
  std::string base;    ///< "B/s"
};

/// `examples` are two usual units of the kind, for the message.
Written take_apart(const Field& field, std::pair<std::string_view, std::string_view> examples) {
  std::string text = field.node.text() ? *field.node.text() : field.node.description();
  text = trimmed(text);
  const std::size_t end = std::min(text.find_first_not_of("0123456789+-._eE"), text.size());
  const auto number = parse_number(std::string_view(text).substr(0, end));
  if (!number || text.find_first_of(",0123456789", end) != std::string::npos) {
    field.refuse(field.node.description() + " is not a number with a unit",
                 fmt::format("write it as in 24{} or 1.5{}", examples.first, examples.second));
  }

  Written written{*number, text.substr(0, end), joined(split(text.substr(end), " \t"), "")};
  if (written.unit.starts_with("\u00a0")) written.unit.erase(0, 2);  // Pasted from a web page.
  if (written.unit.empty() && written.number != 0) {
    field.refuse(written.digits + " has no unit",
                 fmt::format("did you mean \"{0}{1}\" or \"{0}{2}\"?", written.digits,
                             examples.first, examples.second));
  }

  const std::string unit = lower_case(written.unit);
  constexpr std::string_view prefixes = "kmgtp";
  if (const std::size_t power = prefixes.find(unit[0]); power != std::string_view::npos) {
    const bool binary = unit[1] == 'i';
    written.prefix = std::string(1, "KMGTP"[power]) + (binary ? "i" : "");
    written.scale = std::pow(binary ? 1024 : 1000, power + 1);
  }
  written.base = written.unit.substr(written.prefix.size());
  return written;
}

[[noreturn]] void refuse_unit(const Field& field, std::string_view kind, std::string_view units) {
  field.refuse(fmt::format("{} is not {}", field.node.description(), kind),
               fmt::format("the units are {}", units));
}

template <class Unit>
void store(const Field& field, double value, Quantity<Unit>& quantity) {
  if (value < field.limits.low) {
    field.refuse(field.node.description() + " is too small",
                 "the least is " + exact_text(Quantity<Unit>{field.limits.low}));
  }
  if (value > field.limits.high) {
    field.refuse(field.node.description() + " is too large",
                 "the most is " + exact_text(Quantity<Unit>{field.limits.high}));
  }
  quantity = Quantity<Unit>{value};
}

}  // namespace

std::optional<double> parse_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  if (text.starts_with('_')) return std::nullopt;
  std::string digits(text);
  std::erase(digits, '_');
  double number = 0;
  const char* const end = digits.data() + digits.size();
  const auto [stop, failure] = std::from_chars(digits.data(), end, number);
  if (failure != std::errc{} || stop != end || !std::isfinite(number)) return std::nullopt;
  return number;
}

void read(const Field& field, Seconds& time) {
  const Written written = take_apart(field, {"ms", "s"});
  const std::string unit = lower_case(written.unit);
  const auto seconds = [&]() -> double {
    if (unit == "ns") return written.number / 1e9;
    if (among(unit, {"us", "usec", "\u00b5s", "\u03bcs"})) return written.number / 1e6;
    if (among(unit, {"ms", "msec"})) return written.number / 1e3;
    if (among(unit, {"", "s", "sec", "second", "seconds"})) return written.number;
    if (among(unit, {"min", "minute", "minutes"})) return written.number * 60;
    if (among(unit, {"h", "hr", "hour", "hours"})) return written.number * 3600;
    if (among(unit, {"d", "day", "days"})) return written.number * 86400;
    refuse_unit(field, "a time", "us, ms, s, min, h and d");
  };
  store(field, seconds(), time);
}

void read(const Field& field, Bytes& size) {
  if (field.key.find("bytes") != std::string_view::npos &&
      (field.node.number() || (field.node.text() && parse_number(*field.node.text())))) {
    size = Bytes{field.number()};
    return;
  }
  const Written written = take_apart(field, {"GiB", "MiB"});
  if (written.base.empty() && written.prefix.size() == 1) {
    field.refuse(
        field.node.description() + " has only half a unit",
        fmt::format("did you mean \"{0}iB\" or \"{0}B\"?", written.digits + written.prefix));
  }
  if (!among(lower_case(written.base), {"", "b", "byte", "bytes"})) {
    refuse_unit(field, "a size", "B, KiB, MiB, GiB, TiB, kB, MB, GB and TB");
  }
  store(field, written.number * written.scale, size);
}

void read(const Field& field, BytesPerSecond& rate) {
  const Written written = take_apart(field, {"GB/s", "Gbit/s"});
  const std::string base = lower_case(written.base);
  const std::string either =
      fmt::format("did you mean \"{0}B/s\" or \"{0}bit/s\"?", written.digits + written.prefix);
  const double amount = written.number * written.scale;

  if (among(base, {"bit/s", "bits/s", "bit/sec", "bits/sec", "bit", "bits", "be", "ige"}) ||
      written.base == "bps") {
    store(field, amount / 8, rate);
  } else if (among(base, {"byte/s", "bytes/s", "byte/sec", "bytes/sec"}) || written.unit.empty()) {
    store(field, amount, rate);
  } else if (among(base, {"b/s", "b/sec", "bps"})) {
    // The case of the "b" says bits or bytes only if the writer uses both cases.
    const bool has_upper = written.unit != lower_case(written.unit);
    const bool has_lower =
        std::ranges::any_of(written.unit, [](char c) { return c >= 'a' && c <= 'z'; });
    if (!has_upper || !has_lower)
      field.refuse(field.node.description() + " could be bits or bytes", either);
    store(field, written.base[0] == 'b' ? amount / 8 : amount, rate);
  } else if (among(base, {"b", "byte", "bytes"})) {
    field.refuse(field.node.description() + " is a size, not a rate", either);
  } else if (among(base, {"", "/s"})) {
    field.refuse(field.node.description() + " could be bits or bytes", either);
  } else {
    refuse_unit(field, "a rate", "MB/s, GB/s, Mbit/s and Gbit/s");
  }
}

void read(const Field& field, Watts& power) {
  const Written written = take_apart(field, {"W", "kW"});
  if (!written.unit.empty() && !among(lower_case(written.base), {"w", "watt", "watts"})) {
    refuse_unit(field, "a power", "W and kW");
  }
  store(field, written.number * written.scale, power);
}

void read(const Field& field, FlopsPerSecond& rate) {
  const Written written = take_apart(field, {"TFLOP/s", "PFLOP/s"});
  if (!written.unit.empty() && !among(lower_case(written.base), {"flop/s", "flops", "flops/s"})) {
    refuse_unit(field, "a rate of arithmetic", "GFLOP/s, TFLOP/s and PFLOP/s");
  }
  store(field, written.number * written.scale, rate);
}

}  // namespace stepsim::formats
