#include "report/profile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "core/keys.hpp"
#include "core/words.hpp"
#include "report/phrases.hpp"

namespace stepsim::report {
namespace {

/// In the order of Rate.
constexpr auto meanings =
    spell("Large matrix products in fp16", "Large matrix products in bf16",
          "Large matrix products in fp32", "Large matrix products in tf32",
          "Large matrix products in fp8", "A shallow product, of a large one's rate",
          "A small product, of a large one's rate", "GPU memory", "Launching a kernel",
          "PCIe, a pinned copy one way", "PCIe, each way while both are busy",
          "NCCL through host memory, one GPU", "NCCL through host memory, all GPUs together",
          "Between CPU sockets", "A copy from unpinned memory", "Starting a copy",
          "NCCL's hop over PCIe", "NVLink, each way", "NCCL's kernels on one NVLink ring",
          "An all-reduce inside the NVSwitch", "NCCL's hop over NVLink", "Starting a collective",
          "One network port", "TCP from one process", "The network's software, each hop",
          "Host memory", "Adam on one CPU core", "Adam on all CPU cores");
static_assert(meanings.size() == rate_count);

std::string figure_text(std::size_t rate, double value) {
  const std::string_view name = names<Rate>[rate];
  if (value <= 0) return "";
  if (name.ends_with("_tflops")) return text_of(FlopsPerSecond{value * 1e12});
  if (name.ends_with("_gbps")) return text_of(value * gigabyte_per_second);
  return name.ends_with("_us") ? text_of(value * microsecond) : fmt::format("{:.0f}%", 100 * value);
}

std::string error_text(double share) { return fmt::format("{:.1f}%", 100 * share); }

std::string machine_text(Cluster cluster) {
  if (cluster.gpu.stated()) {
    if (!cluster.gpus_per_node.stated()) return "a machine with the " + cluster.gpu_at(0).name;
    if (cluster.gpu->size() > 1) cluster.gpus_per_node = static_cast<int>(cluster.gpu->size());
    return cluster_text(cluster);
  }
  return cluster.gpus_per_node.stated() ? "a machine with " + counted(*cluster.gpus_per_node, "GPU")
                                        : "a machine";
}

std::string answer_sentence(const FittedProfile& fitted) {
  const std::string start = "This is a profile of " + machine_text(fitted.cluster);
  const auto readings = static_cast<double>(fitted.profile.readings.size());
  if (readings == 0) return start + ", with no timings: its rates are still the catalog's.";
  return fmt::format("{}, from {}.", start, counted(readings, "timing"));
}

void add_hardware(Page& page, const FittedProfile& fitted) {
  Cluster cluster = fitted.cluster;
  std::vector<Page::Row> rows;
  for (const Key& key : keys_of(cluster)) {
    if (!key.has_value() || key.assumed()) continue;
    const bool inferred = std::ranges::count(fitted.inferred, key.name) > 0;
    rows.push_back({std::string(key.name),
                    key.value_text().append(inferred ? " (inferred from the timings)" : "")});
  }
  if (rows.empty()) return;
  page.heading("Hardware");
  page.table(rows);
}

std::string setup_title(const Profile& profile, std::size_t index) {
  if (profile.setups.empty()) return "Measured";
  Cluster setup = profile.setups[index];
  std::vector<std::string> settings;
  for (const Key& key : keys_of(setup)) {
    if (key.has_value() && !key.assumed())
      settings.push_back(
          fmt::format("{}={}", key.name.substr(key.name.rfind('.') + 1), key.value_text()));
  }
  return "Measured with " + joined(settings, " ");
}

void add_setup(Page& page, const FittedProfile& fitted, std::size_t index) {
  const MeasuredSetup& setup = fitted.measured.setups[index];
  std::vector<Page::Row> figures{{"", "Here", "Catalog"}};
  for (std::size_t rate = 0; rate < rate_count; ++rate) {
    if (setup.rates.values[rate] <= 0) continue;
    figures.push_back({std::string(meanings[rate]), figure_text(rate, setup.rates.values[rate]),
                       figure_text(rate, fitted.catalog[index].values[rate])});
  }
  if (!setup.on.gpu.stated()) figures.front().pop_back();
  if (figures.size() > 1) {
    page.heading(setup_title(fitted.profile, index));
    page.table(figures);
  }

  std::vector<Page::Row> errors{{"", "Timings", "Median", "Worst", "Median with the catalog"}};
  for (const Residuals& series : fitted.residuals) {
    if (series.setup != static_cast<int>(index)) continue;
    errors.push_back({series.what, std::to_string(series.readings), error_text(series.median),
                      error_text(series.worst), error_text(series.catalog)});
  }
  if (errors.size() == 1) return;
  if (!setup.on.gpu.stated()) {
    for (Page::Row& row : errors) row.pop_back();
  }
  page.heading("How far the fitted rates are from the timings");
  page.table(errors);
  if (!setup.curves.empty())
    page.paragraph("For collectives, the measured times correct what is left, size by size.", 2);
}

void add_list(Page& page, std::string_view title, const std::vector<std::string>& sentences) {
  if (sentences.empty()) return;
  page.heading(title);
  page.bullets(sentences);
}

}  // namespace

std::string profile_text(const FittedProfile& fitted, const std::optional<std::string>& path,
                         Colour colour) {
  const Profile& profile = fitted.profile;
  Page page(colour);
  page.answer(answer_sentence(fitted));
  page.paragraph(path ? fmt::format("To use it, give any command --machine {}", *path)
                      : "Nothing was saved. To keep it, add --output machine.json; any command "
                        "then takes --machine "
                        "machine.json");
  add_list(page, "Warnings", profile.warnings);
  add_hardware(page, fitted);
  for (std::size_t setup = 0; setup < fitted.measured.setups.size(); ++setup)
    add_setup(page, fitted, setup);

  std::vector<std::string> lines;
  lines.reserve(profile.logs.size());
  for (const LogRecord& log : profile.logs)
    lines.push_back(fmt::format("{}: {}", log.source, log.kind));
  add_list(page, "Read", lines);
  lines.clear();
  for (const auto& [what, reason] : profile.left_out)
    lines.push_back(fmt::format("{}: {}", what, reason));
  add_list(page, "Left out", lines);
  lines = fitted.notes;
  if (!fitted.cluster.gpu.stated()) {
    lines.emplace_back(
        "The profile names no GPU, so each scenario's own is used. To name one, add --gpu, or the "
        "output of `nvidia-smi -L` to --from.");
  }
  add_list(page, "Notes", lines);
  return page.text();
}

}  // namespace stepsim::report
