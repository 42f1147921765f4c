#pragma once

#include <map>
#include <span>
#include <utility>
#include <vector>

#include "core/measured_rates.hpp"
#include "core/parameters.hpp"
#include "core/profile.hpp"
#include "sim/measured/rates.hpp"

namespace stepsim::calibrate {

/// Times readings as the simulator would, with the figures of a machine scaled.
class ReadingModel {
 public:
  /// `machine` has a GPU and its count. Of `typical` readings it keeps those that it can time; with
  /// `stand_in`, the GPU is not the real one, and so kernels and collectives are not among them.
  ReadingModel(const Cluster& machine, std::span<const Reading> readings, bool stand_in,
               const Parameters& usual);
  ReadingModel(const ReadingModel&) = delete;
  ReadingModel& operator=(const ReadingModel&) = delete;

  [[nodiscard]] const std::vector<Reading>& readings() const { return readings_; }

  /// The figures that the readings may move. A collective, for one, must not be explained by a
  /// slot's speed, which only a copy shows by itself.
  [[nodiscard]] std::vector<Rate> free_rates() const;

  /// Factors to start from, or zero. A copy is as slow as the slot or the RAM, whichever is slower,
  /// so a search from the catalog's figures could not tell that it is the other that must move.
  [[nodiscard]] ByRate first_guess() const;

  /// For each reading, the logarithm of the model's time over the measured one.
  [[nodiscard]] std::vector<double> errors(const ByRate& factors) const;

  [[nodiscard]] double value(Rate rate, const ByRate& factors) const;

 private:
  /// On a desktop, the model's all-reduce is limited by the RAM. No link's figure has a slope
  /// there, so the fit must start where NCCL's own speed is the limit.
  void guess_staging(ByRate& guess) const;
  [[nodiscard]] bool can_time(const Reading& reading, bool stand_in) const;
  [[nodiscard]] Parameters parameters_for(ByRate factors, bool bf16) const;
  [[nodiscard]] Seconds plain_time(const Reading& reading, const Parameters& parameters) const;

  Cluster whole_;
  const Parameters& usual_;
  sim::RateScale scale_;
  std::vector<Reading> readings_;
  std::map<std::pair<int, int>, Cluster> layouts_;  ///< By GPUs a node, and nodes.
};

}  // namespace stepsim::calibrate
