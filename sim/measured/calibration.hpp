#pragma once

#include <string>
#include <vector>

#include "core/cluster.hpp"
#include "core/measured_rates.hpp"
#include "core/parameters.hpp"

namespace stepsim::sim {

/// What of a profile holds for a cluster. A figure holds while the hardware behind it is as it was
/// measured, whatever the counts of GPUs and nodes; for the rest the catalog speaks.
///
///     another GPU       drops the figures of the GPU, of PCIe and of NVLink
///     another slot      keeps the share of its nominal speed that the old one gave
///     other NVLinks     drop those of NVLink
///     another network   drops those of the network
///     other RAM         drops those of the host's memory
class Calibration {
 public:
  /// `cluster` is complete and has measured rates, which outlive the calibration.
  explicit Calibration(const Cluster& cluster);

  /// Zero where a figure was not measured or does not hold.
  [[nodiscard]] const ByRate& rates() const { return rates_; }

  /// `parameters`, so changed that they give those figures. See MeasuredRates::usual.
  [[nodiscard]] Parameters applied(const Parameters& parameters, bool bf16 = false) const;
  [[nodiscard]] LinkParameters applied(const LinkParameters& links) const;

  /// Whether a group's traffic goes the way that it went when the curves were measured.
  [[nodiscard]] bool curves_hold(bool crosses_pcie, bool crosses_network) const;
  [[nodiscard]] const std::vector<CollectiveCurve>& curves() const { return setup_->curves; }

  /// The measured machine with other counts, completed.
  [[nodiscard]] Cluster machine(int gpus_per_node, int nodes) const;

  /// Says what the answer takes from the profile, and what it cannot.
  void add_notes(std::vector<std::string>& notes) const;

 private:
  struct Likeness {
    bool gpu = false;
    bool nvlink = false;
    bool pcie = false;  ///< Switches, sockets and P2P: the way that traffic takes.
    bool slots = true;
    bool network = false;
    bool ram = false;
  };
  [[nodiscard]] static Likeness likeness(const Cluster& measured, const Cluster& cluster);
  [[nodiscard]] Parameters giving(const ByRate& rates, const Parameters& parameters) const;
  [[nodiscard]] bool holds(Rate rate, const Cluster& cluster) const;

  const MeasuredRates* measured_;
  const MeasuredSetup* setup_ = nullptr;
  Cluster on_;  ///< The setup's, with a GPU in any case.
  Likeness same_;
  ByRate rates_;
  bool networked_;
};

/// The constants for a complete cluster: `parameters` themselves unless it has measured rates.
[[nodiscard]] Parameters calibrated(const Cluster& cluster, const Parameters& parameters,
                                    bool bf16 = false);
[[nodiscard]] LinkParameters calibrated_links(const Cluster& cluster, const LinkParameters& links);

}  // namespace stepsim::sim
