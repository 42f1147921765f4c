#include "calibrate/measure.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstring>

#include "calibrate/checks/warnings.hpp"
#include "calibrate/nodes/nodes.hpp"
#include "calibrate/sweep/outliers.hpp"
#include "calibrate/sweep/wording.hpp"
#include "calibrate/system/as_cluster.hpp"
#include "calibrate/system/discover.hpp"
#include "core/error.hpp"
#include "core/words.hpp"

namespace stepsim::calibrate {
namespace {

constexpr Seconds driver_limit{30};

std::string host_name() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

/// mpirun binds a rank to one core or socket, and ours stands for its whole node. Linux still holds
/// it to its container's or job's cores.
void undo_binding() {
  if (real_environment("OMPI_COMM_WORLD_RANK").empty()) return;
  cpu_set_t all;
  std::memset(&all, 0xff, sizeof all);
  sched_setaffinity(0, sizeof all, &all);
}

/// A card on the bus without a driver is of no use to CUDA.
bool sees_gpus(const System& system) {
  return !system.gpus.empty() && system.driver.outcome != GpuDriver::Outcome::absent;
}

InputError unmeasured(const std::string& why) {
  return {"", "a GPU is visible, but cannot be measured: " + why,
          "add --build-probes, which fetches NVIDIA's compiler and needs no root; or --host-only"};
}

class Calibration {
 public:
  explicit Calibration(const MeasureOptions& options)
      : options_(options),
        system_(discover(SystemTree(), driver_limit)),
        wants_gpus_(sees_gpus(system_) && !options.host_only),
        station_({.description = description(),
                  .probes = options.host_only ? std::nullopt : options.probes,
                  .disk = options.disk,
                  .watch = [this] { return watch(); },
                  .waiting = [this] { options_.sweep.progress(stage_, done_); }}) {}

  std::optional<Measured> run() {
    if (wants_gpus_ && !options_.probes) throw unmeasured("the probes are not built");
    const Member member{.launch = options_.launch,
                        .host_name = host_name(),
                        .sees_gpus = wants_gpus_,
                        .patience = options_.patience,
                        .waiting = [this] { options_.sweep.progress(stage_, done_); }};
    if (options_.launch.rank != 0) {
      stage_ = "working for rank 0";
      follow(station_, member);
      return std::nullopt;
    }

    Nodes nodes(station_, member, profile_);
    const std::vector<Inventory> inventories = take_stock(describe_nodes(nodes));
    SweepOptions sweeping = options_.sweep;
    sweeping.progress = [this](std::string_view stage, double done) {
      options_.sweep.progress(stage_ = stage, done_ = done);
    };
    bool interrupted = false;
    try {
      sweep(nodes, inventories, sweeping, profile_);
    } catch (const Interrupted&) {
      interrupted = true;
      profile_.left_out.push_back({"all that was to come", "Ctrl-C came while " + stage_});
    }
    for (std::string& warning : outliers(profile_)) profile_.warnings.push_back(std::move(warning));
    const bool timed_gpus = std::ranges::any_of(
        profile_.readings, [](const Reading& reading) { return !reading.gpus.empty(); });
    return Measured{std::move(profile_), interrupted, wants_gpus_ && !timed_gpus && !interrupted};
  }

 private:
  [[nodiscard]] Message description() const {
    Message host;
    host.set("name", host_name()).set("cores", system_.cpu.cores);
    host.set("ram", system_.ram.available.value_or(system_.ram.usable).value());
    host.set("wants_gpus", wants_gpus_ ? 1 : 0);
    return host.set("warnings", wants_gpus_ ? joined(warnings_at_rest(system_), "|") : "");
  }

  /// A link shows its true width only under load.
  std::vector<std::string> watch() {
    const System loaded = discover(SystemTree(), driver_limit, addresses_);
    const Cluster cluster = as_cluster(loaded, options_.models(loaded));
    if (cluster.pcie.stated()) profile_.cluster.pcie = cluster.pcie;
    return warnings_under_load(loaded);
  }

  std::vector<Inventory> take_stock(const std::vector<Message>& descriptions) {
    std::vector<Inventory> inventories;
    inventories.reserve(descriptions.size());
    for (const Message& node : descriptions) {
      if (node.text("status") == "gone") {
        throw InputError("", "a rank ended before it had done any work", "see its own message");
      }
      profile_.node_names.push_back(inventories.emplace_back(inventory_of(node)).name);
    }
    for (int node = 0; node < std::ssize(descriptions); ++node) {
      const Message& said = descriptions[node];
      if (said.number("wants_gpus") != 0 && inventories[node].capabilities.empty()) {
        const std::string reason = said.text("reason");
        throw unmeasured(said_of(profile_, node, reason.empty() ? "CUDA sees none" : reason));
      }
      for (const std::string& warning : split(said.text("warnings"), "|")) {
        profile_.warnings.push_back(said_of(profile_, node, warning));
      }
    }

    // CUDA has the last word on which GPUs CUDA_VISIBLE_DEVICES means.
    addresses_ = split(descriptions.front().text("addresses"), " ");
    addresses_.resize(in_common(inventories).capabilities.size());
    if (!addresses_.empty() &&
        !std::ranges::equal(addresses_, system_.gpus, {}, {}, &FoundGpu::address)) {
      system_ = discover(SystemTree(), driver_limit, addresses_);
    }
    profile_.cluster = as_cluster(system_, options_.models(system_));
    if (!addresses_.empty()) profile_.cluster.gpus_per_node = static_cast<int>(addresses_.size());
    if (inventories.size() > 1) profile_.cluster.nodes = static_cast<int>(inventories.size());
    note_what_is_left_out();
    return inventories;
  }

  void note_what_is_left_out() {
    std::vector<LeftOut>& left_out = profile_.left_out;
    if (addresses_.empty()) {
      left_out.push_back(
          {"the GPUs, their links and NCCL", options_.host_only ? "--host-only was given"
                                             : wants_gpus_      ? "another node has no GPU"
                                                                : "no GPU is visible"});
    }
    if (!options_.disk) left_out.push_back({"the disk", "name a folder on it with --disk"});
    if (options_.launch.ranks == 1) {
      left_out.push_back(
          {"the network", "start one rank on each node with mpirun, srun or torchrun"});
    }
    for (LeftOut& entry : undiscovered(system_)) left_out.push_back(std::move(entry));
  }

  const MeasureOptions& options_;
  System system_;
  bool wants_gpus_;
  Station station_;
  Profile profile_;
  std::vector<std::string> addresses_;  ///< Of the GPUs that are timed.
  std::string stage_ = "starting";
  double done_ = 0;
};

}  // namespace

std::optional<Measured> measure(const MeasureOptions& options) {
  undo_binding();
  return Calibration(options).run();
}

}  // namespace stepsim::calibrate
