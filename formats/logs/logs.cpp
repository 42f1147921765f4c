#include "formats/logs/logs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/cluster_keys.hpp"
#include "core/error.hpp"
#include "core/words.hpp"
#include "formats/catalog.hpp"
#include "formats/files.hpp"
#include "formats/json.hpp"
#include "formats/lines.hpp"
#include "formats/logs/readers.hpp"
#include "formats/profile.hpp"

namespace stepsim::formats {
namespace {

using logs::Excerpt;
using logs::has;

/// Without what srun -l, mpirun --tag-output, torchrun, kubectl or a forum's quoting put before it.
std::string_view unprefixed(std::string_view line) {
  for (line = trimmed(line); !line.empty();) {
    const std::string_view first = line.substr(0, line.find_first_of(" \t"));
    const std::size_t digits = first.find_first_not_of("0123456789");
    std::size_t prefix = 0;
    if (first == ">" || (digits > 0 && digits + 1 == first.size() && first.back() == ':') ||
        (digits == 4 && first.size() >= 20 && first[10] == 'T')) {
      prefix = first.size();
    } else if (first.starts_with('[') && (has(first, ">:") || has(first, "]:"))) {
      prefix = first.find(':') + 1;
    }
    if (prefix == 0) return line;
    line = trimmed(line.substr(prefix));
  }
  return line;
}

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  for_each_line_in(text, [&](std::string_view raw, std::size_t) {
    std::string line(raw);
    // A page in a browser turns runs of blanks into ones that do not break.
    for (std::size_t at = 0; (at = line.find("\xC2\xA0", at)) != std::string::npos; at += 2)
      line[at] = line[at + 1] = ' ';
    if (const std::string_view kept = unprefixed(line); !kept.empty()) lines.emplace_back(kept);
  });
  return lines;
}

/// nvidia-smi's table may cut a name short, as in "NVIDIA A100-SXM...". The memory may tell.
std::optional<Gpu> gpu_named(std::string_view name, Bytes memory) {
  if (!name.ends_with("...")) return gpu_called(name);
  const std::string_view start = trimmed(name.substr(0, name.size() - 3));
  std::vector<Gpu> matches;
  for (const Catalog::Row& row : gpu_catalog().rows()) {
    const auto starts_so = [&](const std::string& alias) { return alias.starts_with(start); };
    const std::optional<Gpu> gpu = gpu_called(row.name);
    if (gpu && std::ranges::any_of(row.aliases, starts_so) &&
        std::abs(memory / gpu->memory - 1) < 0.1)
      matches.push_back(*gpu);
  }
  return matches.size() == 1 ? std::optional(matches.front()) : std::nullopt;
}

void state_gpus(Excerpt& excerpt) {
  std::vector<Gpu> gpus;
  if (excerpt.gpu_names.size() > logs::most_gpus) excerpt.gpu_names.resize(1);
  for (const std::string& name : excerpt.gpu_names) {
    std::optional<Gpu> gpu = gpu_named(name, excerpt.gpu_memory);
    if (!gpu) {
      excerpt.warnings.push_back(
          quote(name) +
          " names no GPU of the catalog; --gpu names the nearest, or describes yours");
      return;
    }
    gpus.push_back(std::move(*gpu));
  }
  if (gpus.empty()) return;
  Cluster& cluster = excerpt.cluster;
  if (std::ranges::count(gpus, gpus.front()) == std::ssize(gpus)) {
    gpus.resize(1);
    if (excerpt.gpu_memory >= gib && excerpt.gpu_memory <= 4096 * gib &&
        std::abs(excerpt.gpu_memory / gpus[0].memory - 1) > 0.02) {
      cluster.gpu_memory = excerpt.gpu_memory;
    }
    // Makers' own limits differ a little from the reference card's.
    if (excerpt.power_cap && *excerpt.power_cap < 0.95 * gpus[0].power)
      cluster.power_limit = *excerpt.power_cap;
  } else if (std::ssize(gpus) != cluster.gpus_per_node.value_or(0)) {
    return;  // It does not say which sits where.
  } else {
    cluster.power_limit = Setting<Watts>{};
  }
  cluster.gpu = std::move(gpus);
}

/// Links look alike on a board and on cards. The GPU, once it is known, tells them apart.
void match_nvlink_to_gpu(Profile& profile) {
  Cluster& cluster = profile.cluster;
  if (!cluster.gpu.stated() || cluster.gpu->size() > 1 || !cluster.nvlink.stated()) return;
  const Gpu& gpu = cluster.gpu_at(0);
  const NvlinkKind seen = cluster.nvlink->kind;
  if (seen == NvlinkKind::pairs && gpu.nvlink > NvlinkKind::pairs) {
    if (cluster.nvlink->bridges.empty()) cluster.nvlink = Setting<Nvlink>{};
  } else if (seen > gpu.nvlink && gpu.nvlink <= NvlinkKind::pairs) {
    profile.warnings.push_back(fmt::format(
        "The logs show NVLink as \"{}\", which the {} cannot have, so it is taken as \"{}\". Are "
        "they of one machine?",
        name_of(seen), gpu.name, name_of(gpu.nvlink)));
    cluster.nvlink = Nvlink{gpu.nvlink, {}};
  }
}

void add_excerpt(Excerpt excerpt, const std::string& source, Profile& profile) {
  state_gpus(excerpt);
  const int known = profile.cluster.gpus_per_node.value_or(0);
  if (excerpt.lists_every_gpu && *excerpt.cluster.gpus_per_node < known) {
    excerpt.warnings.push_back(fmt::format("it shows {} GPUs, and what came before showed {}",
                                           *excerpt.cluster.gpus_per_node, known));
  }
  const std::vector<std::string> stated = stated_keys(profile.cluster);
  const Cluster guessed = without(
      excerpt.guessed, [&](std::string_view key) { return std::ranges::count(stated, key) > 0; });
  Profile more{.cluster = overlaid(guessed, std::move(excerpt.cluster)),
               .node_names = std::move(excerpt.hosts),
               .readings = std::move(excerpt.readings),
               .logs = {{source, excerpt.kind, json_text(excerpt.facts, Layout::one_line)}}};
  // No link or kernel is so quick or so slow: the line was something else.
  std::erase_if(more.readings, [](const Reading& reading) {
    return reading.time < Seconds{1e-9} || reading.time > Seconds{1e6} ||
           reading.bytes > Bytes{1e14};
  });
  for (Reading& reading : more.readings) reading.source = source;
  for (const std::string& warning : excerpt.warnings)
    more.warnings.push_back(fmt::format("{} ({}): {}.", source, excerpt.kind, warning));
  extend(profile, std::move(more), source);
  match_nvlink_to_gpu(profile);
}

/// A profile or a file of measurements.
std::optional<Profile> our_own_file(std::string_view text, const Place& place) {
  const std::size_t start = text.find_first_not_of("\xEF\xBB\xBF \t\r\n");
  if (start == std::string_view::npos || text[start] != '{' ||
      !(has(text, "\"runs\"") || has(text, "\"format\""))) {
    return {};
  }
  const Node file = parse_json(text, place);
  if (file.find("runs")) return logs::profile_of_measurements(file, place.source->name);
  return read_profile(file);
}

}  // namespace

void read_log_text(std::string_view text, const std::string& source, Profile& profile) {
  Place place = Place::named(source);
  place.line = 1;
  if (std::optional<Profile> own = our_own_file(text, place))
    return extend(profile, std::move(*own), source);

  const std::vector<std::string> lines = lines_of(text);
  logs::Excerpts found;
  for (const auto read :
       {logs::read_topology_matrices, logs::read_smi_query, logs::read_smi_columns,
        logs::read_gpu_list, logs::read_lspci, logs::read_nccl_tests, logs::read_bandwidth_test,
        logs::read_p2p_test, logs::read_nvbandwidth, logs::read_iperf}) {
    read(lines, found);
  }
  // A line of these may be longer than any that is kept.
  const bool has_long_line = std::ranges::any_of(
      lines, [](const std::string& line) { return line.size() > longest_log_line / 2; });
  const std::string plain = has_long_line ? std::string(text) : joined(lines, "\n");
  logs::read_nvbandwidth_json(plain, Place::named(source), found);
  logs::read_nccl_topology(plain, Place::named(source), found);
  if (found.empty()) {
    throw InputError(
        "", "holds no output that stepsim knows",
        "it reads nvidia-smi (plain, -L, -q, --query-gpu, topo -m, topo -p2p, nvlink -s), lspci "
        "-vv, nccl-tests, NCCL's topology XML, bandwidthTest, "
        "p2pBandwidthLatencyTest, nvbandwidth and iperf3, as UTF-8 text",
        source);
  }
  constexpr std::size_t most_outputs = 1000;
  if (found.size() > most_outputs)
    throw InputError("", "holds over 1,000 outputs of tools", "keep those of one machine", source);
  for (Excerpt& excerpt : found) add_excerpt(std::move(excerpt), source, profile);
}

void read_log(const std::string& path, Profile& profile) {
  read_log_text(file_text(path), path == "-" ? "<stdin>" : path, profile);
}

}  // namespace stepsim::formats
