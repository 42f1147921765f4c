#include "report/phrases.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "core/quantity_text.hpp"
#include "core/words.hpp"

namespace stepsim::report {

std::string percent_text(double share) {
  if (share > 0 && share < 0.01) return "<1%";
  if (share > 0.99 && share < 1 - 1e-9) return ">99%";
  return fmt::format("{:.0f}%", 100 * share);
}

std::string money_text(double amount) {
  return amount >= 0.1 && amount < 100 ? fmt::format("{:.2f}", amount) : number_text(amount);
}

std::string counted(double count, std::string_view noun) {
  return fmt::format("{} {}{}", count_text(count), noun, count == 1 ? "" : "s");
}

std::string cluster_text(const Cluster& cluster) {
  if (cluster.gpus() == 1) return "one " + cluster.gpu_at(0).name;
  std::map<std::string, int> counts;
  for (int slot = 0; slot < *cluster.gpus_per_node; ++slot) ++counts[cluster.gpu_at(slot).name];
  std::vector<std::string> kinds;
  kinds.reserve(counts.size());
  for (const auto& [name, count] : counts) kinds.push_back(fmt::format("{} x {}", count, name));
  const std::string node = joined(kinds, " + ");
  return *cluster.nodes == 1 ? node
                             : fmt::format("{} of {}", counted(*cluster.nodes, "node"), node);
}

void add_unmodelled(Page& page, const std::vector<Unmodelled>& settings) {
  if (settings.empty()) return;
  page.paragraph(fmt::format("This leaves out {} that stepsim does not simulate:",
                             counted(static_cast<double>(settings.size()), "setting")));
  std::vector<std::string> lines;
  lines.reserve(settings.size());
  for (const auto& [setting, place, effect] : settings) {
    std::string& line = lines.emplace_back(setting);
    if (!place.empty()) line += fmt::format(" ({})", place);
    if (!effect.empty()) line += fmt::format(": {}", effect);
  }
  page.bullets(lines);
}

std::vector<Page::Row> memory_by_cause(const MemoryUse& memory) {
  struct Part {
    const char* cause;
    Bytes size;
    const char* meaning;
  };
  auto parts = std::to_array<Part>({
      {"weights", memory.weights, "the model, or this GPU's share of it"},
      {"optimizer", memory.optimizer, "its moments, and any fp32 copy of the weights"},
      {"gradients", memory.gradients, "those that exist at the peak"},
      {"activations", memory.activations, "kept for the backward pass; they grow with the batch"},
      {"buffers", memory.buffers, "buckets, gathered weights and temporaries"},
      {"cache", memory.cache(), "held by PyTorch's allocator"},
      {"context", memory.context(), "CUDA, NCCL and other processes"},
  });
  std::ranges::stable_sort(parts, {}, [](const Part& part) { return -part.size.value(); });
  std::vector<Page::Row> rows;
  for (const auto& [cause, size, meaning] : parts) {
    if (size >= mib) rows.push_back({cause, fmt::format("{:>9}", text_of(size)), meaning});
  }
  return rows;
}

void add_notes_and_assumptions(Page& page, const std::vector<std::string>& notes,
                               const std::vector<Key>& keys,
                               const std::vector<AssumedSize>& model) {
  if (!notes.empty()) {
    page.heading("Notes");
    page.bullets(notes);
  }

  std::vector<Page::Row> sections;
  if (!model.empty()) sections.push_back({"model", ""});
  for (const auto& [key, value] : model)
    sections.back().back() += fmt::format("{}={} ", key, value);
  for (const Key& key : keys) {
    if (!key.assumed()) continue;
    const std::size_t dot = key.name.find('.');
    const std::string section(key.name.substr(0, dot));
    if (sections.empty() || sections.back().front() != section) sections.push_back({section, ""});
    sections.back().back() += fmt::format("{}={} ", key.name.substr(dot + 1), key.value_text());
  }
  if (sections.empty()) return;
  page.heading("Assumed (state yours in the file, or with --set SECTION.KEY=VALUE)");
  page.table(sections);
}

}  // namespace stepsim::report
