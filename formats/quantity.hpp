#pragma once

#include <optional>
#include <string_view>

#include "core/units.hpp"
#include "formats/field.hpp"

namespace stepsim::formats {

/// All of `text` as a finite number: "12", "+0.5", "1e9", "100_000".
[[nodiscard]] std::optional<double> parse_number(std::string_view text);

/// A number and its unit, within the field's limits. Letter case matters only where it tells bits
/// from bytes. Zero needs no unit, nor does a size whose key says "bytes".
///
///     time    ns us ms s min h d
///     size    B kB MB GB TB, KiB MiB GiB TiB
///     rate    a size and /s; bit/s kbit/s Mbit/s Gbit/s, also as Gbps, Gb/s, Gbit or GbE
///     power   W kW
///     FLOP/s  GFLOP/s TFLOP/s PFLOP/s, also as TFLOPS
void read(const Field& field, Seconds& time);
void read(const Field& field, Bytes& size);
void read(const Field& field, BytesPerSecond& rate);
void read(const Field& field, Watts& power);
void read(const Field& field, FlopsPerSecond& rate);

}  // namespace stepsim::formats
