#pragma once

#include <string>

#include "core/units.hpp"

namespace stepsim {

/// For people: about three digits, in the unit that suits the size.
[[nodiscard]] std::string text_of(Seconds time);           ///< "412 ms", "1.90 s", "12.3 h"
[[nodiscard]] std::string text_of(Bytes size);             ///< "23.6 GiB"
[[nodiscard]] std::string text_of(BytesPerSecond rate);    ///< "12.5 GB/s"
[[nodiscard]] std::string text_of(FlopsPerSecond rate);    ///< "165 TFLOP/s"
[[nodiscard]] std::string text_of(Watts power);            ///< "450 W"
[[nodiscard]] std::string bits_text(BytesPerSecond rate);  ///< "100 Gbit/s"
[[nodiscard]] std::string number_text(double number);      ///< "0.412", "41.2", "41,200"
[[nodiscard]] std::string count_text(double count);        ///< "64", "6.74 billion"

/// For files: every digit, in the unit that makes the text shortest ("24GiB", "500GB", "5us").
[[nodiscard]] std::string exact_text(Seconds time);
[[nodiscard]] std::string exact_text(Bytes size);
[[nodiscard]] std::string exact_text(BytesPerSecond rate);
[[nodiscard]] std::string exact_text(FlopsPerSecond rate);
[[nodiscard]] std::string exact_text(Watts power);
[[nodiscard]] std::string exact_bits_text(BytesPerSecond rate);

}  // namespace stepsim
