#include "formats/logs/readers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/words.hpp"
#include "formats/measured_rates.hpp"

namespace stepsim::formats::logs {
namespace {

void add_as_fact(Excerpt& excerpt, const char* key) {
  excerpt.facts.emplace_back(key, *cluster_node(excerpt.cluster).find(key));
}

}  // namespace

Words words_in(std::string_view line) { return split(line, " \t"); }

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string_view after(std::string_view text, std::string_view mark) {
  const std::size_t at = text.find(mark);
  return at == std::string_view::npos ? std::string_view{} : trimmed(text.substr(at + mark.size()));
}

std::optional<double> leading_number(std::string_view text) {
  double value = 0;
  if (text.empty() || text.front() < '0' || text.front() > '9') return {};
  const auto read = std::from_chars(text.data(), text.data() + text.size(), value);
  if (read.ec != std::errc{} || value > 1e14 || (value > 0 && value < 1e-9)) return {};
  return value;
}

std::optional<int> leading_index(std::string_view text, int limit) {
  const std::optional<double> value = leading_number(text);
  if (!value || *value >= limit || *value != std::floor(*value)) return {};
  return static_cast<int>(*value);
}

std::string pair_name(int a, int b) { return fmt::format("{}-{}", a, b); }

std::vector<int> first_gpus(int count) {
  std::vector<int> gpus(count);
  std::iota(gpus.begin(), gpus.end(), 0);
  return gpus;
}

int pcie_generation(double gigatransfers) {
  constexpr std::array speeds{2.5, 5.0, 8.0, 16.0, 32.0, 64.0};
  return static_cast<int>(std::ranges::upper_bound(speeds, gigatransfers) - speeds.begin());
}

void state_slots(Excerpt& excerpt, std::vector<PcieSlot> slots) {
  const auto is_real = [](PcieSlot slot) {
    return slot.generation >= 1 && slot.generation <= 6 && slot.lanes >= 1 && slot.lanes <= 16 &&
           std::has_single_bit(static_cast<unsigned>(slot.lanes));
  };
  if (slots.empty() || !std::ranges::all_of(slots, is_real)) return;
  if (std::ranges::count(slots, slots.front()) == std::ssize(slots)) slots.resize(1);
  excerpt.cluster.pcie = std::move(slots);
  add_as_fact(excerpt, "pcie");
}

void state_nvlink(Excerpt& excerpt, const std::vector<std::vector<int>>& links) {
  const int gpus = static_cast<int>(links.size());
  if (gpus < 2) return;
  Nvlink nvlink;
  std::vector<int> peers(gpus);
  int fewest_links = most_gpus;
  bool adjacent = true;
  for (int a = 0; a < gpus; ++a) {
    for (int b = a + 1; b < gpus; ++b) {
      fewest_links = std::min(fewest_links, links[a][b]);
      if (links[a][b] == 0) continue;
      ++peers[a];
      ++peers[b];
      adjacent = adjacent && a % 2 == 0 && b == a + 1;
      nvlink.bridges.emplace_back(a, b);
    }
  }
  const int most_peers = std::ranges::max(peers);
  if (most_peers > 1) {
    // Through a switch each pair shows all of a GPU's links. A board of four shows a third of
    // them, which is at most six.
    const bool switched = fewest_links > 6 || (fewest_links > 0 && gpus > 4) || gpus > 8;
    nvlink = {switched ? NvlinkKind::nvswitch : NvlinkKind::mesh, {}};
  } else if (most_peers == 1) {
    nvlink.kind = NvlinkKind::pairs;
    if (adjacent && 2 * std::ssize(nvlink.bridges) == gpus) nvlink.bridges.clear();
  }
  excerpt.cluster.nvlink = std::move(nvlink);
  add_as_fact(excerpt, "nvlink");
}

void state_sockets(Excerpt& excerpt, int numa_nodes, int gpus) {
  // An EPYC or a Xeon may be split into up to four NUMA nodes, and hosts of GPUs seldom have more
  // than two CPUs. So three or four nodes may be one socket or two.
  if (numa_nodes == 1 || numa_nodes == 2) {
    excerpt.cluster.sockets = numa_nodes;
  } else if (numa_nodes > 2 && gpus > 4) {
    excerpt.guessed.sockets = 2;
  }
}

std::string gpu_of_device(std::string_view number) {
  // clang-format off
  constexpr auto devices = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"15f8", "p100"}, {"1b38", "p40"}, {"1db1", "v100-sxm-16gb"}, {"1db4", "v100-pcie-16gb"},
      {"1db5", "v100-sxm-32gb"}, {"1db6", "v100-pcie-32gb"}, {"1e02", "titan-rtx"},
      {"1e04", "rtx-2080ti"}, {"1e07", "rtx-2080ti"}, {"1eb8", "t4"}, {"20b0", "a100-sxm-40gb"},
      {"20b2", "a100-sxm-80gb"}, {"20b5", "a100-pcie-80gb"}, {"20b7", "a30"},
      {"20f1", "a100-pcie-40gb"}, {"20f3", "a800-sxm-80gb"}, {"20f5", "a800-pcie-80gb"},
      {"2203", "rtx-3090ti"}, {"2204", "rtx-3090"}, {"2206", "rtx-3080"}, {"2230", "rtx-a6000"},
      {"2231", "rtx-a5000"}, {"2235", "a40"}, {"2236", "a10"}, {"2237", "a10g"},
      {"2321", "h100-nvl"}, {"2324", "h800-sxm"}, {"2329", "h20"}, {"2330", "h100-sxm"},
      {"2331", "h100-pcie"}, {"2335", "h200"}, {"2342", "gh200"}, {"2484", "rtx-3070"},
      {"24b0", "rtx-a4000"}, {"2503", "rtx-3060"}, {"2504", "rtx-3060"}, {"2684", "rtx-4090"},
      {"26b1", "rtx-6000-ada"}, {"26b5", "l40"}, {"26b9", "l40s"}, {"26ba", "l20"},
      {"2704", "rtx-4080"}, {"27b8", "l4"}, {"2901", "b200"}, {"2b85", "rtx-5090"},
      {"2bb1", "rtx-pro-6000"}, {"2bb5", "rtx-pro-6000"}});
  // clang-format on
  const std::string wanted = lower_case(number);
  for (const auto& [device, name] : devices) {
    if (device == wanted) return std::string(name);
  }
  return {};
}

}  // namespace stepsim::formats::logs
