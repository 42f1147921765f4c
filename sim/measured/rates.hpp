#pragma once

#include "core/cluster.hpp"
#include "core/measured_rates.hpp"
#include "core/parameters.hpp"
#include "core/profile.hpp"

namespace stepsim::sim {

/// The product whose rate a profile gives for each type.
inline constexpr MatmulShape large_product{8192, 8192, 8192};

/// Translates between a profile's physical figures and our constants. This is the only place that
/// knows both, so the constants can be refitted or renamed and old profiles still mean the same.
class RateScale {
 public:
  /// `machine` is complete, has a network, and outlives the scale, as does `usual`.
  RateScale(const Cluster& machine, const Parameters& usual) : machine_(machine), usual_(usual) {}

  /// The figure that the machine would show under `parameters`, in the unit of its name. Zero where
  /// the machine has no such thing.
  [[nodiscard]] double value(Rate rate, const Parameters& parameters) const;

  /// `parameters` with the constants behind each figure multiplied by its factor. A factor of zero
  /// is skipped. Related figures go along: a GPU that is slow in fp16 is taken to be slow in tf32.
  [[nodiscard]] Parameters scaled(Parameters parameters, const ByRate& factors) const;

  /// The factors with which the usual constants give those of `rates` that are not zero.
  [[nodiscard]] ByRate factors_for(const ByRate& rates) const;

  /// Of one matrix product. `type` is one of the first five Rates.
  [[nodiscard]] Seconds product_time(Rate type, MatmulShape shape,
                                     const Parameters& parameters) const;

 private:
  void scale(Rate rate, double factor, Parameters& parameters) const;
  [[nodiscard]] double product_tflops(Rate type, MatmulShape shape,
                                      const Parameters& parameters) const;

  const Cluster& machine_;
  const Parameters& usual_;
};

}  // namespace stepsim::sim
