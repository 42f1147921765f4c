#include "core/units.hpp"

#include <doctest/doctest.h>

#include <type_traits>

using namespace stepsim;

namespace {

template <class A, class B>
concept Addable = requires(A a, B b) {
  a + b;
};
template <class A, class B>
concept Divisible = requires(A a, B b) {
  a / b;
};

}  // namespace

static_assert(Addable<Bytes, Bytes> && !Addable<Bytes, Seconds> && !Addable<Bytes, double>);
static_assert(Divisible<Flops, FlopsPerSecond> && !Divisible<Flops, BytesPerSecond>);
static_assert(!std::is_convertible_v<double, Seconds> && !std::is_convertible_v<Seconds, double>);

TEST_CASE("an amount over a rate is a time, and over a time a rate") {
  CHECK(Bytes{6e9} / (3 * gigabyte_per_second) == Seconds{2});
  CHECK(Flops{1e12} / FlopsPerSecond{4e12} == Seconds{0.25});
  CHECK(Bytes{10} / Seconds{4} == BytesPerSecond{2.5});
}

TEST_CASE("sizes are binary, and rates decimal") {
  CHECK(gib.value() == 1'073'741'824);
  CHECK(gib / mib == 1024);
  CHECK((gib / gigabyte_per_second).value() == doctest::Approx(1.073741824));
}

TEST_CASE("a quantity starts at zero and keeps its unit through arithmetic") {
  Seconds time;
  time += Seconds{5};
  time -= Seconds{1};
  time *= 3;
  CHECK(time.value() == 12);
  CHECK((-time / 4).value() == -3);
  CHECK(microsecond < time);
}
