#include "sim/measured/calibration.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include "core/words.hpp"
#include "sim/measured/rates.hpp"
#include "topology/checks.hpp"
#include "topology/node.hpp"
#include "topology/resize.hpp"

namespace stepsim::sim {
namespace {

/// More memory or another name makes no other chip.
bool same_chip(const Gpu& a, const Gpu& b) {
  return a.architecture == b.architecture && a.sms == b.sms && a.fp16 == b.fp16 &&
         a.fp32 == b.fp32 && a.memory_speed == b.memory_speed && a.nvlink_speed == b.nvlink_speed;
}

template <class T>
bool same(const Setting<T>& a, const Setting<T>& b) {
  return !a.has_value() || !b.has_value() || *a == *b;
}

PcieSlot slot_at(const Cluster& cluster, int gpu) {
  return (*cluster.pcie)[cluster.pcie->size() == 1 ? 0 : gpu];
}

std::string_view subject_of(Rate rate) {
  if (rate <= Rate::launch) return "the GPU";
  if (rate <= Rate::pcie_hop) return "PCIe";
  if (rate <= Rate::nvlink_hop) return "NVLink";
  if (rate == Rate::collective_start) return "collectives";
  return rate <= Rate::network_hop ? "the network" : "the host";
}

}  // namespace

Calibration::Likeness Calibration::likeness(const Cluster& measured, const Cluster& cluster) {
  const int gpus = *cluster.gpus_per_node;
  const Nvlink old_links = measured.nvlink.value_or({});
  const Nvlink links = cluster.nvlink.value_or({});
  const Network& old_network = measured.network;
  const Network& network = cluster.network;
  Likeness is{.gpu = true,
              .nvlink = old_links.kind == links.kind &&
                        topology::bridges(old_links, gpus) == topology::bridges(links, gpus),
              .pcie = same(measured.p2p, cluster.p2p) && same(measured.sockets, cluster.sockets) &&
                      same(measured.gpus_per_pcie_switch, cluster.gpus_per_pcie_switch),
              .network = same(old_network.kind, network.kind) &&
                         same(old_network.speed, network.speed) &&
                         same(old_network.nics_per_node, network.nics_per_node) &&
                         same(old_network.gpudirect, network.gpudirect),
              .ram = same(measured.ram_speed, cluster.ram_speed)};
  for (int gpu = 0; gpu < gpus; ++gpu) {
    is.gpu = is.gpu && same_chip(measured.gpu_at(gpu), cluster.gpu_at(gpu));
    is.slots = is.slots && slot_at(measured, gpu) == slot_at(cluster, gpu);
  }
  return is;
}

Calibration::Calibration(const Cluster& cluster)
    : measured_(cluster.measured.get()), networked_(*cluster.nodes > 1) {
  int most = -1;
  for (const MeasuredSetup& setup : measured_->setups) {
    Cluster on = setup.on;
    if (!on.gpu.has_value()) on.gpu = std::vector{cluster.gpu_at(0)};
    on.gpus_per_node.assume(*cluster.gpus_per_node);
    const Likeness is =
        likeness(topology::resized(on, *cluster.gpus_per_node, *cluster.nodes), cluster);
    const int score = 8 * is.gpu + 4 * is.nvlink + 2 * is.network + (is.pcie && is.slots);
    if (score <= most) continue;
    most = score;
    setup_ = &setup;
    on_ = std::move(on);
    same_ = is;
  }
  for (std::size_t index = 0; index < rate_count; ++index) {
    if (holds(static_cast<Rate>(index), cluster))
      rates_.values[index] = setup_->rates.values[index];
  }
}

bool Calibration::holds(Rate rate, const Cluster& cluster) const {
  // One set of constants serves all GPUs of a job, so those of one kind cannot be set apart.
  if (rate < Rate::launch) return same_.gpu && topology::gpus_alike(cluster);
  if (rate <= Rate::pcie_hop) return same_.gpu;
  if (rate <= Rate::collective_start) return same_.gpu && same_.nvlink;
  if (rate <= Rate::network_hop) return same_.network;
  return rate == Rate::cpu_adam_core || same_.ram;
}

Cluster Calibration::machine(int gpus_per_node, int nodes) const {
  return topology::resized(on_, gpus_per_node, nodes);
}

Parameters Calibration::applied(const Parameters& parameters, bool bf16) const {
  ByRate wanted = rates_;
  if (wanted[Rate::fp16] > 0 && wanted[Rate::bf16] > 0) wanted[bf16 ? Rate::fp16 : Rate::bf16] = 0;
  return giving(wanted, parameters);
}

LinkParameters Calibration::applied(const LinkParameters& links) const {
  ByRate wanted = rates_;
  std::fill(&wanted[Rate::fp16], &wanted[Rate::pcie], 0.0);
  return giving(wanted, {.links = links}).links;
}

Parameters Calibration::giving(const ByRate& rates, const Parameters& parameters) const {
  const Cluster whole = machine(*on_.gpus_per_node, 2);
  const RateScale scale(whole, measured_->usual ? *measured_->usual : parameters);
  return scale.scaled(parameters, scale.factors_for(rates));
}

bool Calibration::curves_hold(bool crosses_pcie, bool crosses_network) const {
  return same_.gpu && same_.nvlink && (same_.pcie || !crosses_pcie) &&
         (same_.network || !crosses_network);
}

void Calibration::add_notes(std::vector<std::string>& notes) const {
  std::vector<std::string_view> used;
  std::vector<std::string_view> dropped;
  const auto add = [&](bool holding, std::string_view subject) {
    std::vector<std::string_view>& list = holding ? used : dropped;
    if (std::ranges::count(list, subject) == 0) list.push_back(subject);
  };
  for (std::size_t index = 0; index < rate_count; ++index) {
    const auto rate = static_cast<Rate>(index);
    const bool idle = !networked_ && rate >= Rate::network && rate <= Rate::network_hop;
    if (setup_->rates[rate] > 0 && !idle && rate != Rate::collective_start)
      add(rates_[rate] > 0, subject_of(rate));
  }
  if (!curves().empty()) add(curves_hold(true, networked_), "collectives");
  if (!used.empty()) notes.push_back("Measured on this machine: " + joined(used, ", ") + '.');
  if (!dropped.empty()) {
    notes.push_back("Not as measured, since the hardware differs from the profile's: " +
                    joined(dropped, ", ") + '.');
  }
}

Parameters calibrated(const Cluster& cluster, const Parameters& parameters, bool bf16) {
  return cluster.measured ? Calibration(cluster).applied(parameters, bf16) : parameters;
}

LinkParameters calibrated_links(const Cluster& cluster, const LinkParameters& links) {
  return cluster.measured ? Calibration(cluster).applied(links) : links;
}

}  // namespace stepsim::sim
