#include "calibrate/sweep/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "calibrate/sweep/sampling.hpp"
#include "calibrate/sweep/wording.hpp"
#include "core/quantity_text.hpp"

namespace stepsim::calibrate {
namespace {

constexpr Seconds start_limit{60};
constexpr int most_faults = 2;  // Of one probe on one node: each may cost a time-out.

std::string advice_for(const Reading& work) {
  if (work.nodes > 1 && work.probe == Probe::collective) {
    return " Check the firewall and NCCL_SOCKET_IFNAME; NCCL_DEBUG=WARN says more.";
  }
  if (work.probe != Probe::collective && work.probe != Probe::peer_copy) return "";
  return " Broken peer-to-peer access does this, and training would suffer it too: run `stepsim "
         "doctor`, or try again with NCCL_P2P_DISABLE=1.";
}

class Sweep {
 public:
  Sweep(Bench& bench, const SweepOptions& options, Profile& profile)
      : bench_(bench),
        options_(options),
        profile_(profile),
        quick_(options.depth == Depth::quick),
        // Less what the last piece may overrun, and the fit.
        end_(Seconds{quick_ ? 18.0 : 112.0} * (bench.nodes() > 1 ? 1.5 : 1)) {}

  void run(const std::vector<Stage>& stages) {
    const double total = std::transform_reduce(stages.begin(), stages.end(), 0.0, std::plus<>(),
                                               [](const Stage& stage) { return stage.weight; });
    double done = 0;
    for (const Stage& stage : stages) {
      deadline_ = bench_.now() + (end_ - bench_.now()) * (stage.weight / (total - done));
      const auto count = static_cast<double>(stage.pieces.size());
      int late = 0;
      double index = 0;
      for (const Piece& piece : stage.pieces) {
        options_.progress("timing " + stage.name, (done + stage.weight * index / count) / total);
        if (!run(piece, count - index++)) ++late;
      }
      if (late > 0) {
        leave_out(fmt::format("{} of {} timings of {}", late, count, stage.name),
                  "they would have taken too long");
      }
      done += stage.weight;
      options_.after_stage(profile_);
    }
  }

 private:
  /// What is given up after a fault: all collectives of a group, or the products of a precision.
  using Family = std::tuple<Probe, std::vector<int>, std::vector<int>, std::string>;
  /// Pieces that differ only in size.
  using Series = std::pair<Family, std::string>;

  static Family family_of(const Piece& piece) {
    const Reading& work = piece.work;
    return {work.probe, work.gpus, piece.together, work.probe == Probe::matmul ? work.variant : ""};
  }

  [[nodiscard]] std::vector<int> nodes_for(const Piece& piece) {
    std::vector<int> nodes = piece.together;
    if (nodes.empty()) {
      nodes.resize(bench_.nodes());
      std::iota(nodes.begin(), nodes.end(), 0);
    }
    const auto dropped = std::erase_if(nodes, [&](int node) {
      return gone_.contains(node) || given_up_.contains({node, family_of(piece)}) ||
             (piece.together.empty() && faults_[{node, piece.work.probe}] >= most_faults);
    });
    return dropped > 0 && !piece.together.empty() ? std::vector<int>() : nodes;
  }

  /// For a warm-up and two samples. An all-reduce stands in for a collective not yet seen as large.
  [[nodiscard]] Seconds least_time(const Piece& piece) const {
    const Reading* nearest = nullptr;
    for (const std::string& variant : {std::string("all_reduce"), piece.work.variant}) {
      const auto found = largest_.find({family_of(piece), variant});
      if (found == largest_.end()) continue;
      if (!nearest || found->second.bytes >= nearest->bytes) nearest = &found->second;
    }
    if (!nearest || nearest->bytes < mib) return Seconds{0};
    return 3 * nearest->time * (piece.work.bytes / nearest->bytes);
  }

  /// False where there is no time for it.
  bool run(const Piece& piece, double pieces_left) {
    for (std::vector<int> nodes; !(nodes = nodes_for(piece)).empty();) {
      const Seconds left = deadline_ - bench_.now();
      // One large size may not starve the pieces after it.
      if (!piece.essential && least_time(piece) >= left / std::min(pieces_left, 3.0)) return false;
      const Patience patience{
          .allowance = std::min(0.8 * left / pieces_left, Seconds{quick_ ? 0.4 : 2}),
          .first_call = (quick_ ? start_limit / 2 : start_limit) + least_time(piece)};
      Sampled sampled = sample(bench_, piece, nodes, group_id(piece), patience);
      for (const auto& [node, warning] : sampled.warnings) warn(said_of(profile_, node, warning));
      if (sampled.fault) {
        note(piece, *sampled.fault);
        if (sampled.fault->status == "unsupported") break;
        continue;
      }
      largest_[{family_of(piece), piece.work.variant}] = sampled.readings.front();
      for (Reading& reading : sampled.readings) {
        reading.source = "stepsim calibrate";
        profile_.readings.push_back(std::move(reading));
      }
      break;
    }
    return true;
  }

  /// NCCL's id serves for one start of one group.
  std::string group_id(const Piece& piece) {
    if (piece.work.probe != Probe::collective || piece.together.empty()) return "";
    if (group_ != family_of(piece)) {
      group_ = family_of(piece);
      group_id_ =
          bench_.ask({{0, Message().set("probe", "new-group")}}, start_limit).at(0).text("id");
    }
    return group_id_.empty() ? "none" : group_id_;  // The probes refuse that, as a fault.
  }

  void note(const Piece& piece, const Fault& fault) {
    const Reading& work = piece.work;
    const int node = work.probe == Probe::tcp ? work.node : fault.node;
    const std::string what = work_text(work);
    if (fault.status == "unsupported") return leave_out(what, fault.reason);

    end_ += fault.waited;
    deadline_ += fault.waited;
    if (fault.status == "gone") {
      gone_.insert(node);
      return leave_out("the rest of " + node_text(profile_, node), "it stopped answering");
    }
    given_up_.insert({node, family_of(piece)});
    const std::string event = fault.status == "hung"    ? "hung for " + text_of(fault.waited)
                              : fault.status == "wrong" ? "delivered wrong data"
                                                        : "failed: " + fault.reason;
    const std::string advice = fault.status == "failed" && work.nodes == 1 ? "" : advice_for(work);
    warn(said_of(profile_, node, fmt::format("The probe of {} {}.{}", what, event, advice)));
    leave_out(work.probe == Probe::collective ? what + ", and what was to follow it" : what,
              "the probe " + event);
    if (piece.together.empty() && ++faults_[{node, work.probe}] == most_faults) {
      leave_out("any further " + topic_of(work.probe), "two had gone wrong");
    }
  }

  void warn(const std::string& sentence) {
    if (std::ranges::count(profile_.warnings, sentence) == 0) profile_.warnings.push_back(sentence);
  }

  void leave_out(const std::string& what, const std::string& reason) {
    if (std::ranges::count(profile_.left_out, what, &LeftOut::what) == 0) {
      profile_.left_out.push_back({what, reason});
    }
  }

  Bench& bench_;
  const SweepOptions& options_;
  Profile& profile_;
  bool quick_;
  Seconds end_;
  Seconds deadline_;  ///< Of this stage.
  std::set<int> gone_;
  std::set<std::pair<int, Family>> given_up_;
  std::map<std::pair<int, Probe>, int> faults_;
  std::map<Series, Reading> largest_;
  Family group_;
  std::string group_id_;
};

}  // namespace

std::vector<Message> describe_nodes(Bench& bench) {
  std::vector<Order> orders;
  orders.reserve(bench.nodes());
  for (int node = 0; node < bench.nodes(); ++node) {
    orders.push_back({node, Message().set("probe", "describe")});
  }
  return bench.ask(orders, start_limit);
}

void sweep(Bench& bench, const std::vector<Inventory>& nodes, const SweepOptions& options,
           Profile& profile) {
  const Inventory common = in_common(nodes);
  profile.node_names.clear();
  for (const Inventory& node : nodes) profile.node_names.push_back(node.name);
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    if (nodes[node].capabilities.size() == common.capabilities.size()) continue;
    profile.warnings.push_back(
        said_of(profile, static_cast<int>(node),
                fmt::format("only {} of its {} GPUs were timed, since another node has no more.",
                            common.capabilities.size(), nodes[node].capabilities.size())));
  }
  const Plan plan = plan_for(common, bench.nodes(), options.depth);
  profile.left_out.insert(profile.left_out.end(), plan.left_out.begin(), plan.left_out.end());
  Sweep(bench, options, profile).run(plan.stages);
}

}  // namespace stepsim::calibrate
