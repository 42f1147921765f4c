#include "commands/explain_logs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <string_view>

#include "core/quantity_text.hpp"
#include "core/words.hpp"
#include "formats/logs/symptoms.hpp"
#include "formats/logs/training_log.hpp"

namespace stepsim::commands {
namespace {

namespace fs = std::filesystem;

constexpr auto log_endings = std::to_array<std::string_view>({".log", ".out", ".err", ".jsonl"});
constexpr auto job_endings = std::to_array<std::string_view>(
    {".sh", ".bash", ".sbatch", ".slurm", ".json", ".yaml", ".yml", ".conf", ".py"});

/// By its name where that tells, and else by what it holds. A pipe can be read only once, so it is
/// left to the reader of jobs.
bool is_log(const std::string& path) {
  const std::string ending = lower_case(fs::path(path).extension().string());
  if (std::ranges::count(log_endings, ending) > 0 || path.ends_with("trainer_state.json"))
    return true;
  std::error_code unreadable;
  if (std::ranges::count(job_endings, ending) > 0 || !fs::is_regular_file(path, unreadable))
    return false;
  Symptoms symptoms;
  formats::read_symptoms(path, symptoms);
  symptoms.seen.erase(Symptom::training);  // A config may have a key named `loss`.
  return !symptoms.seen.empty() || formats::read_training_log(path).pace.has_value();
}

/// `words` are what --observed takes.
void take_figures(const formats::TrainingLog& log, const std::string& words,
                  const std::string& name, SortedLogs& sorted) {
  sorted.has_logs = true;
  if (!log.empty()) sorted.request.observed.push_back(words);
  if (sorted.has_job && log.empty()) sorted.notes.push_back(name + " shows no time of a step.");
  if (!sorted.has_job && log.pace && log.pace->unit == formats::Pace::Unit::step) {
    sorted.notes.push_back(
        fmt::format("{} gives {} a step, by {}. Whether that is slow depends on the job.", name,
                    text_of(Seconds{log.pace->seconds}), log.pace->source));
  }
}

void take_log(const std::string& path, SortedLogs& sorted) {
  formats::read_symptoms(path, sorted.symptoms);
  take_figures(formats::read_training_log(path), path, path, sorted);
}

void take_observed(const std::string& words, SortedLogs& sorted) {
  std::error_code unreadable;
  const fs::file_status status = fs::status(words, unreadable);
  if (fs::is_regular_file(status) || (fs::is_fifo(status) && !sorted.has_job)) {
    take_log(words, sorted);
    return;
  }
  Symptoms pasted;
  formats::read_pasted_symptoms(words, "--observed", pasted);
  const formats::TrainingLog log = formats::parse_training_log(words);
  if (pasted.seen.empty() && (sorted.has_job || log.empty())) {
    sorted.request.observed.push_back(words);
    return;
  }
  formats::read_pasted_symptoms(words, "--observed", sorted.symptoms);
  take_figures(log, words, "The pasted text", sorted);
}

}  // namespace

SortedLogs sort_out_logs(const Request& request) {
  SortedLogs sorted{.request = request};
  sorted.request.observed.clear();
  std::vector<std::string>& files = sorted.request.files;
  const auto logs = std::stable_partition(files.begin(), files.end(),
                                          [](const std::string& path) { return !is_log(path); });
  sorted.has_job = logs != files.begin() || request.input || !request.held_files.empty() ||
                   std::ranges::any_of(request.changes, [](const formats::Change& change) {
                     return change.key.starts_with("model");
                   });
  std::for_each(logs, files.end(), [&](const std::string& path) { take_log(path, sorted); });
  files.erase(logs, files.end());
  for (const std::string& words : request.observed) take_observed(words, sorted);
  return sorted;
}

}  // namespace stepsim::commands
