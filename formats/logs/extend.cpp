#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "core/cluster_keys.hpp"
#include "core/error.hpp"
#include "formats/logs/logs.hpp"

namespace stepsim::formats {
namespace {

void add_new(auto& list, auto item) {
  if (std::ranges::find(list, item) == list.end()) list.push_back(std::move(item));
}

auto identity(const Reading& r) {
  return std::tuple{r.probe,      r.variant,      r.node,          r.nodes,       r.gpus,
                    r.threads,    r.shape.rows,   r.shape.columns, r.shape.depth, r.bytes.value(),
                    r.overlapped, r.time.value(), r.setup};
}

/// A log may have seen only some of a machine's GPUs. The fuller list is left in both.
void settle_gpus(Cluster& known, Cluster& more, const std::string& source) {
  if (!known.gpu.stated() || !more.gpu.stated()) return;
  const auto within = [](const std::vector<Gpu>& some, const std::vector<Gpu>& all) {
    return std::ranges::all_of(some,
                               [&](const Gpu& gpu) { return std::ranges::count(all, gpu) > 0; });
  };
  if (within(*more.gpu, *known.gpu)) {
    more.gpu = known.gpu;
  } else if (within(*known.gpu, *more.gpu)) {
    known.gpu = more.gpu;
  } else {
    throw InputError("cluster.gpu",
                     fmt::format("this is of a machine with the {}, but the profile so far is of "
                                 "one with the {}",
                                 more.gpu_at(0).name, known.gpu_at(0).name),
                     "a profile is of one machine: give each its own --output", source);
  }
}

void settle_count(Setting<int>& known, Setting<int>& more) {
  if (known.stated() && more.stated()) known = more = std::max(*known, *more);
}

}  // namespace

void extend(Profile& profile, Profile more, const std::string& source) {
  const bool both_timed = !profile.readings.empty() && !more.readings.empty();
  const auto same_setup = [](const Cluster& a, const Cluster& b) {
    return disagreements(a, b).empty() && stated_keys(a) == stated_keys(b);
  };
  if (both_timed && !std::ranges::equal(profile.setups, more.setups, same_setup)) {
    throw InputError("",
                     "its timings cannot be matched with the profile's, as those of one or the "
                     "other are of several clusters",
                     "give it a profile of its own", source);
  }
  if (!more.setups.empty()) profile.setups = std::move(more.setups);

  settle_gpus(profile.cluster, more.cluster, source);
  settle_count(profile.cluster.gpus_per_node, more.cluster.gpus_per_node);
  settle_count(profile.cluster.nodes, more.cluster.nodes);
  for (const auto& [key, earlier, now] : disagreements(profile.cluster, more.cluster)) {
    add_new(profile.warnings,
            fmt::format("{} has {} as {}, and what came before had {}. The later is taken; --set "
                        "overrides both.",
                        source, key, now, earlier));
  }
  profile.cluster = overlaid(std::move(profile.cluster), std::move(more.cluster));
  if (Network& network = profile.cluster.network;
      network.kind == NetworkKind::ethernet && network.gpudirect == true) {
    network.gpudirect = false;
  }

  if (more.node_names.size() > profile.node_names.size())
    profile.node_names = std::move(more.node_names);
  std::set<decltype(identity({}))> known;
  for (const Reading& reading : profile.readings) known.insert(identity(reading));
  for (Reading& reading : more.readings) {
    if (!known.contains(identity(reading))) profile.readings.push_back(std::move(reading));
  }
  for (std::string& warning : more.warnings) add_new(profile.warnings, std::move(warning));
  for (LogRecord& log : more.logs) add_new(profile.logs, std::move(log));
  for (LeftOut& left_out : more.left_out) {
    if (std::ranges::count(profile.left_out, left_out.what, &LeftOut::what) == 0)
      profile.left_out.push_back(std::move(left_out));
  }
}

}  // namespace stepsim::formats
