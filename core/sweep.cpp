#include "core/sweep.hpp"

#include <fmt/format.h>

#include "core/quantity_text.hpp"

namespace stepsim {

std::string typed_text(Scale scale, double value) {
  switch (scale) {
    case Scale::time:
      return exact_text(Seconds{value});
    case Scale::size:
      return exact_text(Bytes{value});
    case Scale::byte_rate:
      return exact_text(BytesPerSecond{value});
    case Scale::bit_rate:
      return exact_bits_text(BytesPerSecond{value});
    case Scale::power:
      return exact_text(Watts{value});
    default:
      return fmt::format("{:.12g}", value);
  }
}

std::string rounded_text(Scale scale, double value) {
  switch (scale) {
    case Scale::time:
      return text_of(Seconds{value});
    case Scale::size:
      return text_of(Bytes{value});
    case Scale::byte_rate:
      return text_of(BytesPerSecond{value});
    case Scale::bit_rate:
      return bits_text(BytesPerSecond{value});
    case Scale::power:
      return text_of(Watts{value});
    default:
      return number_text(value);
  }
}

}  // namespace stepsim
