#pragma once

namespace stepsim {

/// A number with a unit. Mixing units is a compile error.
template <class Unit>
class Quantity {
 public:
  constexpr Quantity() = default;
  constexpr explicit Quantity(double value) : value_(value) {}

  [[nodiscard]] constexpr double value() const { return value_; }

  constexpr Quantity& operator+=(Quantity other) { return *this = *this + other; }
  constexpr Quantity& operator-=(Quantity other) { return *this = *this - other; }
  constexpr Quantity& operator*=(double factor) { return *this = *this * factor; }
  constexpr Quantity operator-() const { return Quantity{-value_}; }

  friend constexpr Quantity operator+(Quantity a, Quantity b) {
    return Quantity{a.value_ + b.value_};
  }
  friend constexpr Quantity operator-(Quantity a, Quantity b) {
    return Quantity{a.value_ - b.value_};
  }
  friend constexpr Quantity operator*(Quantity a, double b) { return Quantity{a.value_ * b}; }
  friend constexpr Quantity operator*(double a, Quantity b) { return Quantity{a * b.value_}; }
  friend constexpr Quantity operator/(Quantity a, double b) { return Quantity{a.value_ / b}; }
  friend constexpr double operator/(Quantity a, Quantity b) { return a.value_ / b.value_; }
  // Spelt out: through <=>, GCC 12 compares twice.
  friend constexpr bool operator==(Quantity a, Quantity b) { return a.value_ == b.value_; }
  friend constexpr bool operator<(Quantity a, Quantity b) { return a.value_ < b.value_; }
  friend constexpr bool operator>(Quantity a, Quantity b) { return a.value_ > b.value_; }
  friend constexpr bool operator<=(Quantity a, Quantity b) { return a.value_ <= b.value_; }
  friend constexpr bool operator>=(Quantity a, Quantity b) { return a.value_ >= b.value_; }

 private:
  double value_ = 0;
};

namespace unit {
struct Second;
struct Byte;
struct Flop;
struct Watt;
template <class Amount>
struct PerSecond;
}  // namespace unit

using Seconds = Quantity<unit::Second>;
using Bytes = Quantity<unit::Byte>;
using Flops = Quantity<unit::Flop>;
using Watts = Quantity<unit::Watt>;
using BytesPerSecond = Quantity<unit::PerSecond<unit::Byte>>;
using FlopsPerSecond = Quantity<unit::PerSecond<unit::Flop>>;

template <class Amount>
constexpr Seconds operator/(Quantity<Amount> amount, Quantity<unit::PerSecond<Amount>> rate) {
  return Seconds{amount.value() / rate.value()};
}

constexpr BytesPerSecond operator/(Bytes amount, Seconds time) {
  return BytesPerSecond{amount.value() / time.value()};
}

inline constexpr Bytes kib{1024.0};
inline constexpr Bytes mib = 1024 * kib;
inline constexpr Bytes gib = 1024 * mib;
inline constexpr Seconds microsecond{1e-6};
inline constexpr BytesPerSecond gigabyte_per_second{1e9};

template <class T>
struct Range {
  T low{};
  T high{};
};

}  // namespace stepsim
