#include "estimate/scope.hpp"

#include "core/degrees.hpp"

namespace stepsim::estimate {
namespace {

bool offloads(const Offload& offload, OffloadTarget target) {
  return offload.optimizer == target || offload.params == target || offload.activations == target;
}

bool has_hooks(const Training& training) {
  const Strategy strategy = *training.strategy;
  return offloads_state(training) ||
         (strategy != Strategy::single && strategy != Strategy::dp && strategy != Strategy::ddp &&
          strategy != Strategy::layer_split);
}

/// Traffic counts only where it is limited, and a slower PCIe may come to limit a NIC or a disk.
bool uses_pcie(const Result& result) {
  return result.traffic[Cause::pcie].value() > 0 || result.traffic[Cause::storage].value() > 0 ||
         *result.scenario.cluster.nodes > 1;
}

/// One card has the board's full slot, and more than four take a server.
bool may_be_desktop_with_narrow_slots(const Cluster& cluster) {
  return cluster.gpu_at(0).market != Market::datacenter && *cluster.sockets == 1 &&
         *cluster.gpus_per_node > 1 && *cluster.gpus_per_node <= 4;
}

}  // namespace

bool is_within(Scope scope, const Result& result) {
  const auto& [model, cluster, training, data] = result.scenario;
  switch (scope) {
    case Scope::all:
      return true;
    case Scope::fp32:
      return training.precision == Precision::fp32;
    case Scope::attention:
      return training.attention.has_value() && training.attention != Attention::eager;
    case Scope::convolutions:
      return training.channels_last.has_value();
    case Scope::quantization:
      return training.quantization != Quantization::none;
    case Scope::sharding_hooks:
      return has_hooks(training);
    case Scope::several_gpus:
      return cluster.gpus() > 1;
    case Scope::pcie:
      return uses_pcie(result);
    case Scope::desktop_slots:
      return uses_pcie(result) && may_be_desktop_with_narrow_slots(cluster);
    case Scope::nvlink:
      return cluster.nvlink.value_or({}).kind != NvlinkKind::none;
    case Scope::network:
      return *cluster.nodes > 1;
    case Scope::cpu_optimizer:
      return offloads_state(training);
    case Scope::host_memory:
      return offloads_state(training) || result.traffic[Cause::pcie].value() > 0;
    case Scope::disks:
      return offloads(training.offload, OffloadTarget::nvme) ||
             data.bytes_per_sample.value_or({}).value() > 0;
    case Scope::loader:
      return (*data.cpu_per_sample + *data.host_per_sample).value() > 0;
    case Scope::uneven_texts:
      return data.padding == Padding::longest && training.seq_len.has_value();
  }
  return true;
}

std::string owner_name(Owner owner, const Cluster& cluster) {
  if (owner == Owner::gpu) return cluster.gpu_at(0).name;
  if (owner == Owner::network && cluster.network.kind.has_value())
    return std::string(name_of(*cluster.network.kind));
  return "";
}

}  // namespace stepsim::estimate
