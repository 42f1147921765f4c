#include "report/compare/reason.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "core/degrees.hpp"
#include "report/compare/traffic.hpp"
#include "report/compare/words.hpp"
#include "report/layouts/waits.hpp"
#include "report/phrases.hpp"

namespace stepsim::report {
namespace {

constexpr double noticeable = least_difference;

/// The two results, and the keys in which they differ.
struct Sides {
  const Result& before;
  const Result& after;
  std::vector<KeyChange> changes;

  [[nodiscard]] bool differ_in(std::initializer_list<std::string_view> prefixes) const {
    return std::ranges::any_of(changes, [&](const KeyChange& change) {
      return std::ranges::any_of(prefixes,
                                 [&](auto start) { return change.key.starts_with(start); });
    });
  }
  [[nodiscard]] double speedup() const {
    return after.samples_per_second / before.samples_per_second;
  }
};

/// The GPU time that one sample costs.
double per_sample(const Result& result, Seconds time) {
  return time.value() * result.scenario.cluster.gpus() / result.global_batch;
}

/// The cause whose cost for a sample falls most (`sign` -1) or rises most (1).
Cause most_moved(const Sides& sides, int sign, bool only_waits) {
  ByCause<double> moves;
  for (std::size_t cause = only_waits ? 1 : 0; cause < cause_count; ++cause) {
    moves.values[cause] = sign * (per_sample(sides.after, sides.after.breakdown.values[cause]) -
                                  per_sample(sides.before, sides.before.breakdown.values[cause]));
  }
  return static_cast<Cause>(std::ranges::max_element(moves.values) - moves.values.begin());
}

std::string wait_text(const Sides& sides, Cause cause) {
  if (is_link(cause) || cause == Cause::bubble) {
    if (std::string shifts = shifts_text(sides.before, sides.after); !shifts.empty()) return shifts;
    if (std::string waits = waits_text(sides.after); !waits.empty()) return waits;
  }
  const std::string before = percent_text(share_of(sides.before, cause));
  const std::string after = percent_text(share_of(sides.after, cause));
  const bool rises = share_of(sides.after, cause) > share_of(sides.before, cause);
  const std::string shares = before == after
                                 ? fmt::format("takes {} of the step either way", after)
                                 : fmt::format("goes from {} of the step to {}", before, after);
  const std::string wait = fmt::format("waiting for {} {}", awaited_text(cause), shares);
  if (!is_link(cause)) return capitalized(wait) + '.';
  return fmt::format("{}, and {}.", payload_text(rises ? sides.after : sides.before, cause), wait);
}

std::string pace_text(const Result& result) {
  return fmt::format("{} sets the pace, with {} of the step.",
                     capitalized(awaited_text(result.bottleneck)),
                     percent_text(share_of(result, result.bottleneck)));
}

std::string fitting_text(const Sides& sides) {
  const MemoryUse& memory = sides.after.memory;
  const std::string need =
      sides.before.fits_gpu
          ? std::string("this has enough")
          : fmt::format("this needs {} of {}", text_of(memory.needed), text_of(memory.capacity));
  return fmt::format("The baseline {}; {}.", shortage_text(sides.before), need);
}

/// Another kind of GPU, another number of them, or both.
std::string gpus_text(const Sides& sides) {
  const auto& [before, after, changes] = sides;
  const Cluster& old_cluster = before.scenario.cluster;
  const Cluster& cluster = after.scenario.cluster;
  const double count = static_cast<double>(cluster.gpus()) / old_cluster.gpus();
  const double kernels = per_sample(before, before.gpu_busy) / per_sample(after, after.gpu_busy);
  const std::string number = fmt::format("has {}, not {}.", counted(cluster.gpus(), "GPU"),
                                         number_text(old_cluster.gpus()));

  std::string text = "It " + number;
  if (*cluster.gpu != *old_cluster.gpu) {
    const bool alike = cluster.gpu->size() == 1 && old_cluster.gpu->size() == 1;
    text = fmt::format(
        "{} its share {} times as fast{}",
        alike ? fmt::format("One {} computes", cluster.gpu_at(0).name) : "The slowest GPU computes",
        factor_text(kernels), alike ? " as one " + old_cluster.gpu_at(0).name : "");
    text += count == 1 ? "."
                       : fmt::format(", {} the job {}",
                                     (count > 1) == (kernels > 1) ? "and" : "but", number);
  } else if (std::abs(kernels - 1) > 3 * noticeable) {
    text += fmt::format(" Each computes a sample {} times as fast.", factor_text(kernels));
  }

  const double rest = sides.speedup() / (count * kernels);
  const Cause cause = most_moved(sides, rest < 1 ? 1 : -1, true);
  const double shift = std::abs(share_of(after, cause) - share_of(before, cause));
  if (std::abs(rest - 1) > noticeable && cause != Cause::compute && shift > noticeable / 2)
    return fmt::format("{} {}", text, wait_text(sides, cause));
  if (after.bottleneck != Cause::compute) return fmt::format("{} {}", text, pace_text(after));
  if (const std::string waits = waits_text(after); !waits.empty()) return text + ' ' + waits;
  return count > 1 ? fmt::format("{} {}", text, harmless_traffic_text(after, "its")) : text;
}

/// Why other links leave the speed as it is, where their use explains that.
std::string idle_link_text(const Sides& sides) {
  const Cluster& cluster = sides.after.scenario.cluster;
  if (*cluster.nodes == 1 && !sides.differ_in({"cluster.nvlink", "cluster.p", "cluster.sockets",
                                               "cluster.gpus_per_pcie_switch"}))
    return "A job on one node uses no network.";
  if (*cluster.gpus_per_node == 1 && sides.differ_in({"cluster.nvlink", "cluster.p2p"}))
    return "The job has one GPU a node, so there is no other to link it to.";
  if (sides.differ_in({"cluster.pcie"}) &&
      cluster.pcie->front().generation > cluster.gpu_at(0).pcie_generation) {
    return fmt::format("The {} runs at PCIe {}.0 in any newer slot.", cluster.gpu_at(0).name,
                       cluster.gpu_at(0).pcie_generation);
  }
  return "";
}

std::string link_use_text(const Sides& sides) {
  const Result& after = sides.after;
  const double speedup = sides.speedup();
  if (std::abs(speedup - 1) > noticeable) {
    const Cause cause = most_moved(sides, speedup > 1 ? -1 : 1, true);
    return cause == Cause::compute ? pace_text(after) : wait_text(sides, cause);
  }
  if (std::string idle = idle_link_text(sides); !idle.empty()) return idle;
  if (after.bottleneck != Cause::compute && !is_link(after.bottleneck)) return pace_text(after);
  if (std::string waits = waits_text(after); !waits.empty()) return waits;
  const Cause link = busiest_link(after);
  if (share_of(after, link) > 2 * noticeable) return wait_text(sides, link);
  return speedup >= 1 ? harmless_traffic_text(sides.before, "the baseline's")
                      : harmless_traffic_text(after, "its");
}

std::string links_text(const Sides& sides) {
  const Cluster& cluster = sides.after.scenario.cluster;
  if (!sides.differ_in({"cluster.nvlink"}) || *cluster.gpus_per_node <= 2 ||
      cluster.nvlink->kind != NvlinkKind::pairs)
    return link_use_text(sides);
  return fmt::format(
      "A bridge ({} each way) joins one pair only, so traffic among {} GPUs still crosses PCIe. {}",
      text_of(cluster.gpu_at(0).nvlink_speed), *cluster.gpus_per_node, link_use_text(sides));
}

std::string memory_text(const Sides& sides) {
  const Result& before = sides.before;
  if (!sides.differ_in({"cluster.ram"})) {
    return fmt::format("The job needs {} a GPU, and what is spare lies idle.",
                       text_of(before.memory.needed));
  }
  const Setting<Bytes>& ram = before.scenario.cluster.ram;
  return fmt::format("The job needs {} of RAM a node, and {}.", text_of(before.memory.host),
                     ram.has_value() ? "gains nothing from what is spare"
                                     : "the baseline is taken to have that; state its cluster.ram");
}

std::string own_work_text(const Sides& sides) {
  return fmt::format("A sample takes {} of a GPU's own work, against {}.",
                     text_of(Seconds{per_sample(sides.after, sides.after.gpu_busy)}),
                     text_of(Seconds{per_sample(sides.before, sides.before.gpu_busy)}));
}

/// Other degrees trade one wait for another, and change the size of the products. What moves most
/// comes first.
std::string resplit_text(const Sides& sides) {
  const auto& [before, after, changes] = sides;
  std::string text = shifts_text(before, after);
  const double work = per_sample(after, after.gpu_busy) / per_sample(before, before.gpu_busy);
  const double launch = share_of(after, Cause::launch) - share_of(before, Cause::launch);
  const Cause main = most_moved(sides, sides.speedup() > 1 ? -1 : 1, false);
  const auto add = [&](Cause cause, const std::string& sentence) {
    text = text.empty() ? sentence : cause == main ? sentence + ' ' + text : text + ' ' + sentence;
  };
  if (std::abs(work - 1) > noticeable) add(Cause::compute, own_work_text(sides));
  if (std::abs(launch) > noticeable) add(Cause::launch, wait_text(sides, Cause::launch));
  if (text.empty()) text = waits_text(after);
  return text.empty() ? pace_text(after) : text;
}

/// What the option's slow part or narrow fabric is, before what it costs.
std::string fault_text(const Sides& sides) {
  const Cluster& cluster = sides.after.scenario.cluster;
  const Network& network = cluster.network;
  if (sides.differ_in({"cluster.slow_gpu"}) && cluster.slow_gpu.value_or(1) < 1)
    return fmt::format("All GPUs wait for the one that runs at {} speed. ",
                       percent_text(*cluster.slow_gpu));
  if (*cluster.nodes == 1) return "";
  if (sides.differ_in({"cluster.network.slow_link"}) && network.slow_link.value_or(1) < 1) {
    return fmt::format("The NIC at {} speed sets the pace of what crosses it. ",
                       percent_text(*network.slow_link));
  }
  if (!sides.differ_in({"cluster.network.oversubscription"}) ||
      network.oversubscription.value_or(1) <= 1)
    return "";
  return std::abs(sides.speedup() - 1) <= noticeable
             ? "Too little of the job's traffic leaves a leaf switch to fill its uplinks. "
             : "What leaves a leaf switch shares its uplinks. ";
}

std::string any_change_text(const Sides& sides) {
  const double speedup = sides.speedup();
  if (std::abs(speedup - 1) <= noticeable) {
    if (std::string waits = waits_text(sides.after); !waits.empty()) return waits;
    const bool repeats =
        sides.differ_in({"training.grad_accum"}) && is_link(sides.after.bottleneck);
    return pace_text(sides.after) +
           (repeats ? " Every pass repeats that traffic, so accumulation does not dilute it." : "");
  }
  const Cause cause = most_moved(sides, speedup > 1 ? -1 : 1, false);
  if (cause != Cause::compute) return wait_text(sides, cause);
  return own_work_text(sides);
}

/// What the option's own settings do that the baseline's do not.
std::string switch_text(const Training& from, const Scenario& scenario) {
  const Training& to = scenario.training;
  if (degrees_of(from) != degrees_of(to)) return "It is faster with " + tuning_text(scenario);
  if (*from.strategy == *to.strategy && offloads(from) && !offloads(to))
    return "It has the memory to drop offload";
  std::string way(name_of(*to.strategy));
  if (offloads(from) != offloads(to)) way += offloads(to) ? " with offload" : " without offload";
  const bool drops_checkpointing =
      from.checkpointing->share_of_layers > 0 && to.checkpointing->share_of_layers == 0;
  if (way != name_of(*from.strategy)) {
    return fmt::format("It makes {} the faster way{}", way,
                       drops_checkpointing ? ", which frees the memory to drop checkpointing" : "");
  }
  if (drops_checkpointing) return "It has the memory to drop checkpointing";
  return "It is faster with " + tuning_text(scenario);
}

std::string speed_text(const Sides& sides) {
  const Cluster& before = sides.before.scenario.cluster;
  const Cluster& after = sides.after.scenario.cluster;
  if (before.gpus() != after.gpus() || *before.gpu != *after.gpu) return gpus_text(sides);
  const bool unmoved = std::abs(sides.speedup() - 1) <= noticeable;
  if (sides.differ_in({"training."}) &&
      (splits_model(sides.before.scenario.training) || splits_model(sides.after.scenario.training)))
    return resplit_text(sides);
  if (sides.differ_in({"training.", "data."}) && !unmoved) return any_change_text(sides);
  if (sides.differ_in({"cluster.nvlink", "cluster.pcie", "cluster.p2p", "cluster.sockets",
                       "cluster.network.", "cluster.nodes", "cluster.gpus_per_pcie_switch"}))
    return links_text(sides);
  if (unmoved && sides.differ_in({"cluster.ram", "cluster.gpu_memory"}) &&
      !sides.differ_in({"cluster.ram_speed"}))
    return memory_text(sides);
  return any_change_text(sides);
}

}  // namespace

std::string reason_for(const Option& option, const Result& baseline) {
  const Result& result = option.result;
  if (!result.fits()) return fmt::format("It {}.", shortage_text(result));
  const Sides sides{baseline, result, changes_between(baseline.scenario, result.scenario)};
  if (!baseline.fits()) return fitting_text(sides);

  if (!option.fallback) return fault_text(sides) + speed_text(sides);

  const Result& kept = *option.fallback;
  const Sides alike{baseline, kept, changes_between(baseline.scenario, kept.scenario)};
  const Sides retuned{kept, result, changes_between(kept.scenario, result.scenario)};
  if (retuned.speedup() <= 1 + noticeable) return speed_text(sides);
  const double gain = alike.speedup();
  return fmt::format("{}; with the baseline's settings it {}. {}",
                     switch_text(kept.scenario.training, result.scenario),
                     std::abs(gain - 1) < 0.01 ? "gains nothing" : "is " + gain_text({gain, gain}),
                     speed_text(alike));
}

}  // namespace stepsim::report
