#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <tuple>

#include "calibrate/checks/check.hpp"
#include "core/quantity_text.hpp"
#include "core/words.hpp"

namespace stepsim::calibrate {
namespace {

using Interfaces = std::vector<NetworkInterface>;
constexpr const char* watch_nccl = "NCCL_DEBUG=INFO torchrun ... 2>&1 | grep 'NET/'";

/// NCCL's lists: starts of names, each with an optional ":port". A first "^" inverts the list, and
/// an "=" after that asks for whole names.
bool listed(std::string_view list, const std::string& name, int port = 0) {
  const bool inverted = list.starts_with('^');
  list.remove_prefix(inverted ? 1 : 0);
  const bool whole = list.starts_with('=');
  list.remove_prefix(whole ? 1 : 0);
  const std::vector<std::string> entries = split(list, ",");
  const auto matches = [&](const std::string& entry) {
    const std::size_t colon = entry.find(':');
    const std::string start = entry.substr(0, colon);
    return (whole ? name == start : name.starts_with(start)) &&
           (port == 0 || colon == std::string::npos ||
            leading_count(entry.substr(colon + 1)) == port);
  };
  return (entries.empty() || std::ranges::any_of(entries, matches)) != inverted;
}

/// In the order of getifaddrs: those with an IPv4 address come first.
Interfaces usable(const System& system, std::string_view list) {
  const std::string family = system.variables["NCCL_SOCKET_FAMILY"];
  Interfaces found;
  for (const NetworkInterface& one : system.interfaces) {
    const bool addressed = (one.ipv4 && family != "AF_INET6") || (one.ipv6 && family != "AF_INET");
    if (one.up && addressed && listed(list, one.name)) found.push_back(one);
  }
  std::ranges::stable_sort(found, std::greater{}, &NetworkInterface::ipv4);
  return found;
}

bool names_interfaces(const System& system) {
  return system.variables["NCCL_SOCKET_IFNAME"].size() > 1;
}

/// As ncclFindInterfaces. The ranks meet on the first, and TCP traffic may take any of them.
Interfaces chosen_by_nccl(const System& system) {
  if (names_interfaces(system)) return usable(system, system.variables["NCCL_SOCKET_IFNAME"]);
  for (const char* list : {"ib", "^docker,lo,virbr", "docker", "lo", "virbr"}) {
    if (Interfaces found = usable(system, list); !found.empty()) return found;
  }
  return {};
}

std::string interface_text(const NetworkInterface& one) {
  return fmt::format("{} ({})", one.name,
                     one.speed > BytesPerSecond{} ? bits_text(one.speed)
                     : one.physical               ? "speed unknown"
                                                  : "virtual");
}

/// What keeps NCCL off the RDMA ports that are up.
CheckOutcome rdma_obstacles(const Patient& patient, const RdmaPort& fastest) {
  const System& system = patient.system;
  const Variables& variables = system.variables;
  const Software& software = patient.software;
  const bool efa = fastest.kind == NetworkKind::efa;
  CheckOutcome outcome;
  const auto loss = [&](const std::string& cause) {
    return fmt::format(
        "{}, so between nodes NCCL falls back to TCP, though {} is up with {} of {}.", cause,
        fastest.device, bits_text(fastest.speed),
        efa                                 ? "EFA"
        : fastest.kind == NetworkKind::roce ? "RoCE"
                                            : "InfiniBand");
  };
  const auto blame = [&](const char* name, const char* effect) {
    outcome.show("fast-path-off", loss(variable_text(variables, name) + effect),
                 unset_text(variables, name));
  };
  const auto allowed = [&](const RdmaPort& port) {
    return port.active() && listed(variables["NCCL_IB_HCA"], port.device, port.number);
  };
  if (lower_case(variables["NCCL_NET"]) == "socket") blame("NCCL_NET", " is set");
  if (!efa && leading_count(variables["NCCL_IB_DISABLE"]) != 0) blame("NCCL_IB_DISABLE", " is set");
  if (!efa && std::ranges::none_of(system.rdma_ports, allowed)) {
    blame("NCCL_IB_HCA", " leaves no port that is up");
  }
  if (software.verbs_devices == false) {
    outcome.show("fast-path-off", loss("There is no /dev/infiniband"),
                 system.container ? "Start the container with --device=/dev/infiniband "
                                    "--ulimit memlock=-1."
                                  : "Load the kernel's module:\nsudo modprobe ib_uverbs");
  }
  if (efa && software.network_plugin == false && !variables.has("NCCL_NET_PLUGIN")) {
    outcome.suspect("fast-path-off", loss("No libnccl-net plug-in is on the library path"),
                    "Install aws-ofi-nccl, and add its lib folder to LD_LIBRARY_PATH.", watch_nccl);
  } else if (!efa && software.verbs_library == false) {
    outcome.suspect("fast-path-off", loss("No libibverbs is on the library path"),
                    "Install rdma-core (on Debian and Ubuntu: libibverbs1 and ibverbs-providers).",
                    watch_nccl);
  }
  return outcome;
}

const RdmaPort* fastest_rdma_port(const System& system) {
  const RdmaPort* fastest = nullptr;
  for (const RdmaPort& port : system.rdma_ports) {
    if (port.active() && (!fastest || port.speed > fastest->speed)) fastest = &port;
  }
  return fastest;
}

}  // namespace

CheckOutcome check_interface(const Patient& patient) {
  const System& system = patient.system;
  if (system.interfaces.empty()) return {.unchecked = "/sys/class/net lists no interface"};
  const Interfaces chosen = chosen_by_nccl(system);
  const Interfaces all = usable(system, "");
  if (all.empty()) return {.unchecked = "no network interface is up"};
  const NetworkInterface& fastest = *std::ranges::max_element(all, {}, [](const auto& one) {
    return std::tuple(one.speed.value(), one.physical, one.name != "lo");
  });
  const std::string fix = "Name the right one on each node:\nexport NCCL_SOCKET_IFNAME=" +
                          as_shell_word('=' + fastest.name);
  const std::string named = variable_text(system.variables, "NCCL_SOCKET_IFNAME");

  CheckOutcome outcome;
  if (chosen.empty()) {
    outcome.show("slow-network",
                 named +
                     " matches no interface that is up and has an address. NCCL then stops "
                     "at its start, even on one node.",
                 fix);
    return outcome;
  }
  // With RDMA, the interface only lets the ranks find each other.
  const RdmaPort* rdma = fastest_rdma_port(system);
  const bool carries_data = !rdma || !rdma_obstacles(patient, *rdma).findings.empty();
  const bool several_nodes = patient.nodes() > 1;
  if (patient.nodes() == 1) return {.applies = false};

  const NetworkInterface& first = chosen.front();
  const auto is_slow = [&](const NetworkInterface& one) {
    if (one.name == "lo") return several_nodes;
    const bool worth_it = several_nodes || fastest.speed >= 1.25 * gigabyte_per_second;
    const bool told = one.speed > BytesPerSecond{} || !one.physical;
    return carries_data && worth_it && told && 2 * one.speed < fastest.speed;
  };
  const std::string reason = names_interfaces(system) ? "With " + named : "Left to itself";
  if (std::ranges::all_of(chosen, is_slow)) {
    outcome.show("slow-network",
                 fmt::format("{}, NCCL will use {} between nodes, and not {}.", reason,
                             interface_text(first), interface_text(fastest)),
                 fix);
  } else if (is_slow(first)) {
    outcome.suspect("slow-network",
                    fmt::format("{}, NCCL starts on {}, and may send gradients between nodes there "
                                "too, though {} is up.",
                                reason, interface_text(first), interface_text(fastest)),
                    fix, watch_nccl);
  } else if (carries_data && fastest.speed == BytesPerSecond{}) {
    outcome.unchecked =
        fmt::format("NCCL would use {}, but no interface tells its speed", first.name);
  }
  return outcome;
}

CheckOutcome check_rdma(const Patient& patient) {
  const System& system = patient.system;
  if (patient.nodes() == 1) return {.applies = false};
  const RdmaPort* fastest = fastest_rdma_port(system);
  CheckOutcome outcome =
      fastest ? rdma_obstacles(patient, *fastest) : CheckOutcome{.applies = false};
  for (const RdmaPort& port : system.rdma_ports) {
    // A port without a cable is DOWN, and many are.
    if (port.state != "INIT" || port.kind != NetworkKind::infiniband) continue;
    outcome.show("fast-path-off",
                 fmt::format("Port {} of {} has a cable, but no subnet manager has brought it up "
                             "(state INIT), so NCCL cannot use it.",
                             port.number, port.device),
                 "Start opensm on one node of the fabric, or the subnet manager of its switch.");
  }
  const auto* network = patient.job ? &patient.job->cluster.network : nullptr;
  if (!fastest && network && network->kind.stated() && network->kind != NetworkKind::ethernet) {
    outcome.show(
        "fast-path-off",
        fmt::format("The job counts on {}, but no such port is up here, so NCCL falls back "
                    "to TCP.",
                    name_of(*network->kind)),
        "See what ibstat says of the cards and their cables, or tell the provider.");
  }
  return outcome;
}

}  // namespace stepsim::calibrate
