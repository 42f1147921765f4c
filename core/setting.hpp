#pragma once

#include <cassert>
#include <utility>

namespace stepsim {

/// The value of one scenario key, and whether the user chose it. No default is silent: every
/// setting that ends up assumed is listed with the result.
template <class T>
class Setting {
 public:
  using Value = T;

  /// Absent until stated or assumed. An absent setting does not apply to the job.
  Setting() = default;

  /// A default that depends on nothing else.
  explicit Setting(T fallback) : value_(std::move(fallback)), origin_(Origin::assumed) {}

  /// States the value, as a user does.
  Setting& operator=(T value) {
    value_ = std::move(value);
    origin_ = Origin::stated;
    return *this;
  }

  /// Fills in a default, unless the user has stated a value.
  void assume(T value) {
    if (stated()) return;
    value_ = std::move(value);
    origin_ = Origin::assumed;
  }

  [[nodiscard]] bool has_value() const { return origin_ != Origin::absent; }
  [[nodiscard]] bool stated() const { return origin_ == Origin::stated; }
  [[nodiscard]] bool assumed() const { return origin_ == Origin::assumed; }
  [[nodiscard]] T value_or(T fallback) const { return has_value() ? value_ : fallback; }

  const T& operator*() const {
    assert(has_value());
    return value_;
  }
  const T* operator->() const { return &**this; }
  bool operator==(const T& value) const { return has_value() && value_ == value; }

 private:
  enum class Origin : char { absent, assumed, stated };
  T value_{};
  Origin origin_ = Origin::absent;
};

}  // namespace stepsim
