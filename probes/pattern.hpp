// The data that is sent, and what must arrive. All is constexpr, so that kernels may call it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stepsim::probes {

/// A small whole number, so that sums are exact in any order, and never zero, which is what a
/// broken link delivers.
constexpr float sent(int rank, std::size_t index) {
  return static_cast<float>((index * 31 + static_cast<std::size_t>(rank) * 17) % 251 + 1);
}

enum class Exchange { all_reduce, all_gather, reduce_scatter, broadcast, all_to_all, send_recv };

/// What one rank receives when every rank gives `sent`. Sizes are those of nccl-tests.
struct Delivery {
  Exchange exchange = Exchange::broadcast;  ///< From rank 0; send_recv is to the next rank.
  int rank = 0;
  int ranks = 1;
  std::size_t count = 0;  ///< Of the whole buffer: a multiple of `ranks`.

  [[nodiscard]] constexpr std::size_t chunk() const { return count / ranks; }

  [[nodiscard]] constexpr std::size_t received() const {
    return exchange == Exchange::reduce_scatter ? chunk() : count;
  }

  [[nodiscard]] constexpr float sum(std::size_t index) const {
    float total = 0;
    for (int other = 0; other < ranks; ++other) total += sent(other, index);
    return total;
  }

  [[nodiscard]] constexpr float at(std::size_t index) const {
    const int owner = static_cast<int>(index / chunk());
    switch (exchange) {
      case Exchange::all_reduce:
        return sum(index);
      case Exchange::all_gather:
        return sent(owner, index % chunk());
      case Exchange::reduce_scatter:
        return sum(rank * chunk() + index);
      case Exchange::all_to_all:
        return sent(owner, rank * chunk() + index % chunk());
      case Exchange::send_recv:
        return sent((rank + ranks - 1) % ranks, index);
      case Exchange::broadcast:
        break;
    }
    return sent(0, index);
  }
};

/// A floating-point format.
struct Format {
  int exponent_bits = 8;
  int fraction_bits = 23;

  [[nodiscard]] constexpr std::size_t size() const {
    return static_cast<std::size_t>(1 + exponent_bits + fraction_bits) / 8;
  }
};

/// The bits of a random number of either sign, from 1/16 up to 2. A GPU draws more power, and so
/// runs slower, on such data than on zeros.
constexpr std::uint32_t random_bits(Format format, std::size_t index) {
  std::uint64_t mixed = (index + 1) * 0x9e3779b97f4a7c15;  // SplitMix64
  mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
  mixed ^= mixed >> 31;
  const std::uint64_t bias = (std::uint64_t{1} << (format.exponent_bits - 1)) - 1;
  const std::uint64_t exponent = bias - (mixed >> 32 & 0xffff) % 5;
  const std::uint64_t fraction = mixed & ((std::uint64_t{1} << format.fraction_bits) - 1);
  const std::uint64_t sign = mixed >> 63;
  return static_cast<std::uint32_t>(
      (sign << format.exponent_bits | exponent) << format.fraction_bits | fraction);
}

}  // namespace stepsim::probes
