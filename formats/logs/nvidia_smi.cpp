// `nvidia-smi`, by itself and with -L, -q, --query-gpu and nvlink -s.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "core/words.hpp"
#include "formats/logs/readers.hpp"

namespace stepsim::formats::logs {
namespace {

struct ListedGpu {
  std::string name;
  std::map<int, double> links;  ///< GB/s by number; zero where it is down.
  [[nodiscard]] int active() const {
    return static_cast<int>(
        std::ranges::count_if(links, [](const auto& link) { return link.second > 0; }));
  }
};

void add_nvlinks(const std::map<int, ListedGpu>& gpus, bool whole, Excerpt& excerpt) {
  excerpt.kind = "nvidia-smi nvlink -s";
  Node::List active;
  std::vector<int> linked;
  double speed = 0;
  for (const auto& [index, gpu] : gpus) {
    active.emplace_back(gpu.active());
    if (gpu.active() == 0) continue;
    linked.push_back(index);
    for (const auto& link : gpu.links) speed = std::max(speed, link.second);
    if (gpu.active() < std::ssize(gpu.links)) {
      excerpt.warnings.push_back(fmt::format("only {} of GPU {}'s {} NVLinks are up", gpu.active(),
                                             index, gpu.links.size()));
    }
  }
  excerpt.facts.emplace_back("gpu_index", gpus.begin()->first);
  excerpt.facts.emplace_back("active_links", std::move(active));
  if (speed > 0) excerpt.facts.emplace_back("link_gbps", speed);
  if (!whole || gpus.size() < 2) return;
  // The output does not say where a link leads.
  if (linked.empty()) {
    excerpt.cluster.nvlink = Nvlink{};
  } else if (linked.size() == gpus.size()) {
    excerpt.guessed.nvlink = Nvlink{NvlinkKind::pairs, {}};
  } else if (linked.size() == 2) {
    excerpt.guessed.nvlink = Nvlink{NvlinkKind::pairs, {{linked[0], linked[1]}}};
  }
}

/// "|   0  NVIDIA GeForce RTX 4090   Off |   00000000:01:00.0 Off | ..."
std::optional<std::pair<int, std::string>> table_row(std::string_view line) {
  if (!line.starts_with('|')) return {};
  const Words cells = split(line, "|");
  if (cells.size() < 3 || std::ranges::count(cells[1], ':') != 2) return {};
  Words words = words_in(cells[0]);
  const std::optional<int> index = words.size() > 2 ? leading_index(words[0]) : std::nullopt;
  if (!index) return {};
  return std::pair{*index, joined(std::span(words).subspan(1, words.size() - 2), " ")};
}

struct QueriedGpu {
  std::string name;
  PcieSlot slot{0, 0};
  int current_generation = 0;
  double mebibytes = 0;
  double power_limit = 0;
  double default_power_limit = 0;
};

void read_property(std::string_view section, std::string_view key, std::string_view value,
                   QueriedGpu& gpu) {
  const double number = leading_number(value).value_or(0);
  const int count = leading_index(value).value_or(0);
  if (key == "Product Name") {
    gpu.name = value;
  } else if (section == "PCIe Generation") {
    // An idle GPU drops to the first generation. "Max" is what it and its slot both can do.
    if (key == "Max") gpu.slot.generation = count;
    if (key == "Host Max" && count > 0) gpu.slot.generation = std::min(gpu.slot.generation, count);
    if (key == "Current") gpu.current_generation = count;
  } else if (section == "Link Width") {
    if (key == "Current") gpu.slot.lanes = count;
  } else if (section == "FB Memory Usage") {
    if (key == "Total") gpu.mebibytes = number;
  } else if (section == "Power Readings" || section == "GPU Power Readings") {
    if (key == "Power Limit" || key == "Current Power Limit") gpu.power_limit = number;
    if (key == "Default Power Limit") gpu.default_power_limit = number;
  }
}

/// A column of --query-gpu, without the unit that its title may have.
void read_column(std::string_view title, std::string_view value, QueriedGpu& gpu) {
  struct Column {
    std::string_view title;
    std::string_view section;
    std::string_view key;
  };
  constexpr auto columns = std::to_array<Column>({
      {"name", "", "Product Name"},
      {"pcie.link.gen.max", "PCIe Generation", "Max"},
      {"pcie.link.gen.current", "PCIe Generation", "Current"},
      {"pcie.link.width.current", "Link Width", "Current"},
      {"memory.total", "FB Memory Usage", "Total"},
      {"power.limit", "Power Readings", "Power Limit"},
      {"power.default_limit", "Power Readings", "Default Power Limit"},
  });
  const auto* const column =
      std::ranges::find(columns, title.substr(0, title.find(' ')), &Column::title);
  if (column != columns.end()) read_property(column->section, column->key, value, gpu);
}

Excerpt excerpt_of(const std::vector<QueriedGpu>& gpus, int attached, std::string kind) {
  const int count = std::max(attached, static_cast<int>(gpus.size()));
  const QueriedGpu& first = gpus.front();
  Excerpt excerpt{.kind = std::move(kind),
                  .facts = {{"gpus", count},
                            {"name", first.name},
                            {"current_generation_gpu0", first.current_generation}},
                  .gpu_memory = first.mebibytes * mib,
                  .lists_every_gpu = attached > 0};
  excerpt.cluster.gpus_per_node = count;
  std::vector<PcieSlot> slots;
  for (const QueriedGpu& gpu : gpus) {
    if (!gpu.name.empty()) excerpt.gpu_names.push_back(gpu.name);
    slots.push_back(gpu.slot);
    const double limit = gpu.power_limit;
    if (gpu.default_power_limit == 0) {
      excerpt.add_power_cap(limit);
    } else if (limit >= 10 && limit < std::min(gpu.default_power_limit, 1e4)) {
      excerpt.cluster.power_limit =
          std::min(Watts{limit}, excerpt.cluster.power_limit.value_or(Watts{limit}));
    }
  }
  state_slots(excerpt, std::move(slots));
  return excerpt;
}

}  // namespace

void read_gpu_list(Lines lines, Excerpts& found) {
  std::map<int, ListedGpu> gpus;
  ListedGpu* last = nullptr;
  Excerpt excerpt{.kind = "nvidia-smi -L"};
  bool of_links = false;
  for (const std::string_view line : lines) {
    if (const auto row = table_row(line)) {
      gpus.try_emplace(row->first, ListedGpu{row->second, {}});
      excerpt.kind = "nvidia-smi";
    } else if (line.starts_with('|') && has(line, "MiB /")) {
      if (excerpt.gpu_memory == Bytes{})
        excerpt.gpu_memory = leading_number(after(line, "MiB /")).value_or(0) * mib;
      // "| 30%  35C  P8  22W / 250W |  3MiB / 24576MiB | ..."
      const std::string_view sensors = line.substr(0, line.find('|', 1));
      excerpt.add_power_cap(leading_number(after(sensors, " / ")).value_or(0));
    } else if (line.starts_with("GPU ") && has(line, ": ")) {
      const std::optional<int> index = leading_index(line.substr(4));
      const std::string_view name = after(line, ": ");
      if (!index || line.find(": ") > 7 ||
          !(has(name, "(UUID") || name.starts_with("NVIDIA ") || name.starts_with("Tesla "))) {
        continue;
      }
      last = &gpus[*index];
      last->name = trimmed(name.substr(0, name.find('(')));
    } else if (line.starts_with("Link ") && (line.ends_with("GB/s") || has(line, "<inactive>"))) {
      if (last == nullptr) last = &gpus[0];
      last->links[leading_index(line.substr(5)).value_or(0)] =
          leading_number(after(line, ":")).value_or(0);
      of_links = true;
    } else if (has(line, "all links are inActive")) {
      of_links = true;
    }
  }
  if (gpus.empty()) return;
  const int count = static_cast<int>(gpus.size());
  const bool whole = gpus.rbegin()->first == count - 1;
  for (const auto& [index, gpu] : gpus) {
    if (!gpu.name.empty()) excerpt.gpu_names.push_back(gpu.name);
  }
  excerpt.facts = {{"gpus", count}, {"name", gpus.begin()->second.name}};
  if (whole) excerpt.cluster.gpus_per_node = count;
  excerpt.lists_every_gpu = whole && !of_links;
  if (of_links) add_nvlinks(gpus, whole, excerpt);
  found.push_back(std::move(excerpt));
}

void read_smi_query(Lines lines, Excerpts& found) {
  std::vector<QueriedGpu> gpus;
  std::string_view section;
  int attached = 0;
  for (const std::string_view line : lines) {
    const std::size_t colon = line.find(" : ");
    if (colon == std::string_view::npos) {
      section = line;
      const bool is_address = line.starts_with("GPU 0") && std::ranges::count(line, ':') == 2 &&
                              words_in(line).size() == 2;
      if (is_address && gpus.size() < most_gpus) gpus.emplace_back();
      continue;
    }
    const std::string_view key = trimmed(line.substr(0, colon));
    const std::string_view value = trimmed(line.substr(colon + 3));
    if (key == "Attached GPUs") {
      attached = leading_index(value, most_gpus + 1).value_or(0);
      gpus.clear();  // With -l the report repeats.
    }
    // An excerpt may lack the line with the GPU's address.
    const bool starts_gpu = key == "Product Name"
                                ? gpus.empty() || !gpus.back().name.empty()
                                : section == "PCIe Generation" && key == "Max" &&
                                      (gpus.empty() || gpus.back().slot.lanes > 0);
    if (starts_gpu && gpus.size() < most_gpus) gpus.emplace_back();
    if (!gpus.empty()) read_property(section, key, value, gpus.back());
  }
  if (!gpus.empty()) found.push_back(excerpt_of(gpus, attached, "nvidia-smi -q"));
}

void read_smi_columns(Lines lines, Excerpts& found) {
  for (std::size_t at = 0; at < lines.size(); ++at) {
    const std::string& header = lines[at];
    if (has(header, "--query") || !(has(header, "pcie.link.") || has(header, "memory.total") ||
                                    has(header, "power.limit") || header == "index, name")) {
      continue;
    }
    const Words titles = split(lower_case(header), ",");
    std::vector<QueriedGpu> gpus;
    // With -l the rows repeat, and only their index tells.
    for (; at + 1 < lines.size() && gpus.size() < most_gpus; ++at) {
      const Words cells = split(lines[at + 1], ",");
      if (cells.size() != titles.size() || cells.size() < 2 || lines[at + 1] == header ||
          has(lines[at + 1], "--query")) {
        break;
      }
      if (!gpus.empty() && titles.front() == "index" && cells.front() == "0") break;
      QueriedGpu& gpu = gpus.emplace_back();
      for (std::size_t column = 0; column < cells.size(); ++column)
        read_column(trimmed(titles[column]), trimmed(cells[column]), gpu);
    }
    if (!gpus.empty()) found.push_back(excerpt_of(gpus, 0, "nvidia-smi --query-gpu"));
  }
}

}  // namespace stepsim::formats::logs
